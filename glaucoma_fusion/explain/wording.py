"""An answer in words, the same on the terminal, the sheet and the gallery."""

from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.system.wording import percent, printable


def verdict(answer: Answer) -> str:
    if answer.prediction is None:
        return f"no diagnosis: {answer.status}"
    doubt = " (uncertain)" if "uncertain" in answer.flags else ""
    return f"{answer.prediction}{doubt}, probability {percent(answer.probabilities[answer.prediction])}"


def ratios(answer: Answer) -> str:
    if answer.cdr_vertical is None:
        return "not measured"
    source = ", from the given outlines" if answer.outlines == "given" else ""
    return f"vertical {answer.cdr_vertical:.2f}, area {answer.cdr_area:.2f} ({answer.cupping} cup){source}"


def votes(answer: Answer) -> str:
    return ", ".join(f"{name} {vote} {percent(answer.members[name][vote])}" for name, vote in answer.votes.items())


def answer_text(answer: Answer) -> str:
    lines = [f"{answer.image}: {verdict(answer)}"]
    if answer.prediction is not None:
        lines += [f"  CDR    {ratios(answer)}", f"  votes  {votes(answer)}"]
    if answer.flags:
        lines.append(f"  flags  {'; '.join(answer.flags)}")
    return "\n".join(map(printable, lines))
