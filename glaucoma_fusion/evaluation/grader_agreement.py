"""The measured vertical CDR beside that of a hospital's graders: their column, the plot and the worst cases."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.crops import cut
from glaucoma_fusion.anatomy.drawing import outlined
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.tables import MISSING
from glaucoma_fusion.metrics.agreement import Agreement
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_text
from glaucoma_fusion.system.wording import counted, printable, some

FILES = TABLE_FILE, PLOT_FILE, WORST_FILE = "cdr_agreement.csv", "bland_altman.png", "worst_cases.png"
WORST_CASES, WORST_A_ROW = 12, 4
CROP_SIZE, CROP_SPAN = 320, 1.8  # px, and disc diameters across them


@dataclass(frozen=True, eq=False)
class GradedPhoto:
    sample: Sample
    anatomy: Anatomy
    measured: float
    expert: float

    @property
    def difference(self) -> float:
        return self.measured - self.expert


def expert_cell(sample: Sample) -> str:
    """The column `expert_cdr`, or that of ORIGA's own sheet."""
    return dict(sample.written).get("expert_cdr") or dict(sample.extra).get("ExpCDR", "")


def expert_cdrs(samples: Sequence[Sample]) -> list[float | None]:
    """Each sample's `expert_cdr`. A cell that holds no ratio from 0 to 1 is left out, with a note."""
    texts = list(map(expert_cell, samples))
    ratios = list(map(_ratio, texts))
    odd = [text for text, ratio in zip(texts, ratios, strict=True) if ratio is None and text.casefold() not in MISSING]
    if odd:
        note(f"Left out the graders' CDR of {counted(len(odd), 'row')}, being no ratio from 0 to 1: {some(odd)}.")
    return ratios


def worst_first(graded: Sequence[GradedPhoto]) -> list[GradedPhoto]:
    return sorted(graded, key=lambda each: -abs(each.difference))


def write_agreement(folder: Path, graded: Sequence[GradedPhoto], agreement: Agreement) -> None:
    import matplotlib

    ordered = worst_first(graded)
    rows = ((each.sample.image, round(each.measured, 3), each.expert, round(each.difference, 3)) for each in ordered)
    write_text(folder / TABLE_FILE, csv_text(("image", "cdr_vertical", "expert_cdr", "difference"), rows))
    with matplotlib.rc_context({"text.parse_math": False}):
        _plot_bland_altman(folder / PLOT_FILE, graded, agreement)
        _show_worst(folder / WORST_FILE, ordered[:WORST_CASES])


def _ratio(text: str) -> float | None:
    try:
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return value if 0 <= value <= 1 else None


def _plot_bland_altman(path: Path, graded: Sequence[GradedPhoto], agreement: Agreement) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 4.8), 150, layout="constrained")
    axes = figure.subplots()
    means = [(each.measured + each.expert) / 2 for each in graded]
    axes.axhline(0, color="#c5ccd3", linewidth=0.8)
    axes.scatter(means, [each.difference for each in graded], 14, "#0072b2", alpha=0.55, linewidths=0)
    for name, level, style in (
        ("upper limit", agreement.upper_limit, "--"),
        ("bias", agreement.bias, "-"),
        ("lower limit", agreement.lower_limit, "--"),
    ):
        axes.axhline(level, color="#16222e", linestyle=style, linewidth=1)
        axes.text(1.01, level, f"{name} {level:+.3f}", va="center", transform=axes.get_yaxis_transform())
    axes.set(
        xlim=(0, 1),
        xlabel="Mean of the measured and the graders' CDR",
        ylabel="Measured less graders' CDR",
        title=f"Vertical CDR of {counted(agreement.pairs, 'photograph')}, with 95% limits of agreement",
    )
    figure.savefig(path)


def _show_worst(path: Path, worst: Sequence[GradedPhoto]) -> None:
    from matplotlib.figure import Figure

    rows = math.ceil(len(worst) / WORST_A_ROW)
    figure = Figure((3.3 * WORST_A_ROW, 3.9 * rows), 100, layout="compressed")
    for place, each in enumerate(worst, 1):
        axes = figure.add_subplot(rows, WORST_A_ROW, place)
        axes.imshow(_outlined_disc(each))
        name = printable(each.sample.image).replace("\n", " ")[-36:]
        axes.set_title(f"{name}\nmeasured {each.measured:.2f}, graders {each.expert:.2f}", size=10)
        axes.set_axis_off()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path)


def _outlined_disc(graded: GradedPhoto) -> np.ndarray:
    anatomy = graded.anatomy
    assert anatomy.disc and anatomy.disc_outline is not None and anatomy.cup_outline is not None
    square = anatomy.disc.square(CROP_SPAN)
    disc, cup = (square.from_picture(each, CROP_SIZE) for each in (anatomy.disc_outline, anatomy.cup_outline))
    return outlined(cut(read_photo(graded.sample.path).pixels, square, CROP_SIZE), disc, cup)
