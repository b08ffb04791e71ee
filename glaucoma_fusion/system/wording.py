"""Counts and lists of users' names in messages."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a file's name cannot steer a terminal."""
    return "".join(each if each.isprintable() or each in "\n\xa0\u3000" else ascii(each)[1:-1] for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Iterable[object], most: int = 5) -> str:
    texts = [printable(str(name)) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def bullets(lines: Iterable[str]) -> str:
    return "".join(f"\n  {printable(line)}" for line in lines)


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can claim."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
