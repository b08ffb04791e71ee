"""Whether the work that a folder holds is the work that is asked for now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glaucoma_fusion.errors import GfuseError


@dataclass(frozen=True)
class Identity:
    """All that decides a result. Only what both sides state is compared."""

    settings: Mapping[str, Any]  # a change is told with both values
    digests: Mapping[str, Any] = field(default_factory=dict)  # by the words for their change; the first one is told


def check_resumable(folder: Path, noun: str, was: Identity, now: Identity) -> None:
    changes = [
        f"{name} was {_shown(was.settings[name])}, and is now {_shown(value)}"
        for name, value in now.settings.items()
        if was.settings.get(name, value) != value
    ]
    changes = changes or [words for words, value in now.digests.items() if was.digests.get(words, value) != value][:1]
    if changes:
        raise GfuseError(f"{folder} holds another {noun}: {'; '.join(changes)}. Give --out a new folder.")


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)
