"""One HTML page for many photographs, the most urgent first."""

import base64
import hashlib
import io
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.explain import wording
from glaucoma_fusion.explain.methods import TITLES
from glaucoma_fusion.explain.picture_files import FileNamer
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.system.storage import write_text

THUMBNAIL = (200, 150)  # px


@dataclass(frozen=True)
class Card:
    """What is kept of a photograph between its verdict and its maps."""

    answer: Answer
    digest: str | None = None  # None if the file cannot be read
    thumbnail: str | None = None  # JPEG in base64


def card_of(case: Case, answer: Answer) -> Card:
    if case.photo is None:
        return Card(answer)
    jpeg = io.BytesIO()
    picture = Image.fromarray(case.photo.pixels)
    picture.thumbnail(THUMBNAIL)
    picture.save(jpeg, "JPEG", quality=80)
    return Card(answer, case.photo.digest, base64.b64encode(jpeg.getvalue()).decode())


def by_urgency(cards: Sequence[Card], classes: Sequence[str]) -> list[int]:
    """Indices: the more severe verdict first, and the likelier disease within it.

    Images without a diagnosis come before the healthy ones, since someone has yet to look at them.
    """

    def urgency(index: int) -> tuple[float, float]:
        answer = cards[index].answer
        if answer.prediction is None:
            return 0.5, 0
        return classes.index(answer.prediction), -answer.probabilities[classes[0]]

    return sorted(range(len(cards)), key=urgency, reverse=True)


def write_gallery(namer: FileNamer, inputs: Sequence[Sample], rows: Sequence[tuple[Card, Mapping[str, Path]]]) -> Path:
    from glaucoma_fusion.report.templates import template

    mark = hashlib.sha256(b"\0".join(os.fsencode(sample.path.resolve()) for sample in inputs)).hexdigest()
    counts = Counter(_heading(card.answer) for card, _ in rows)
    page = namer.page(mark)
    write_text(
        page,
        template("explain/gallery.html.j2").render(rows=rows, counts=counts, mark=mark, titles=TITLES, wording=wording),
    )
    return page


def _heading(answer: Answer) -> str:
    if answer.prediction is None:
        return "without a diagnosis"
    return wording.class_title(answer.prediction, list(answer.probabilities))
