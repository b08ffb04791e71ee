"""One page for a clinician: the photograph, the outlines, the verdict with its grounds, and the maps."""

import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from PIL import Image

from glaucoma_fusion.anatomy.drawing import CUP_COLOUR, DISC_COLOUR
from glaucoma_fusion.anatomy.grading import is_turned
from glaucoma_fusion.anatomy.outline_doubt import outline_flags
from glaucoma_fusion.explain import wording
from glaucoma_fusion.explain.methods import TITLES
from glaucoma_fusion.explain.overlay import overlaid
from glaucoma_fusion.inference.decisions import assumption
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Frame
from glaucoma_fusion.system.wording import percent, printable

# Lengths are in pixels of the sheet, from its top left corner.
DPI, WIDTH, MARGIN, PANEL, GAP, LINE = 100, 1640, 40, 372, 24, 27
TOP = 184  # of the first row of panels
INK, FAINT, WARNING, BAR = "#16222e", "#55616d", "#8a4a00", "#0072b2"
DISC_SPAN = 1.6  # disc diameters across the panel with the outlines
MOST_CLASSES = 4
WIDE_BAR, NARROW_BAR = 305, 120
WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS")
CAPTIONS = {
    "gradcam": "where the layers hold evidence for it",
    "lime": "which patches raise its score",
    "occlusion": "where hiding a patch lowers its score",
    "activations": "what stands out, whatever the class",
}


@dataclass(frozen=True, eq=False)
class Maps:
    heats: dict[str, np.ndarray]  # by method: 0..1 on the photograph's pixels
    frame: Frame  # what the networks saw
    target: str
    networks: tuple[str, ...]


def draw_sheet(
    case: Case, answer: Answer, members: Sequence[str], maps: Maps | None, prevalence: float | None
) -> Image.Image:
    assert case.photo and answer.prediction
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]
    flags = textwrap.wrap("; ".join(answer.flags), 70)
    voters = members if len(members) > 1 else ()
    middle = TOP + max(PANEL, LINE * (MOST_CLASSES + len(voters) + len(flags) + 6)) + 70
    with matplotlib.rc_context({"text.parse_math": False, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = _Page(middle + (PANEL + 190 if maps else 50))
        page.text(MARGIN, 48, _short(wording.verdict(answer), 66), 26, bold=True)
        page.text(MARGIN, 92, _short(wording.grounds(answer), 125), 16)
        page.text(MARGIN, 126, _short(answer.image, 120) + _side(case, answer), 12, FAINT)
        _photograph(page, case.photo.pixels, maps)
        _outlines(page, case)
        _findings(page, answer, voters, flags)
        if maps:
            _maps(page, case.photo.pixels, maps, list(answer.probabilities), middle)
        else:
            page.text(MARGIN, middle - 15, "No maps: only networks have them, and none is explained here.", 12, FAINT)
        assumed = assumption(prevalence, _short(wording.disease(answer), 40))
        page.text(MARGIN, page.height - 25, f"A gfuse sheet, for research only. Not a diagnosis. {assumed}", 11, FAINT)
        return page.picture()


class _Page:
    def __init__(self, height: int) -> None:
        self.height = height
        self.figure = Figure((WIDTH / DPI, height / DPI), DPI, facecolor="white")
        self.paper = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        self.paper.set_axis_off()

    def text(self, x: float, y: float, text: str, size: float = 12, colour: str = INK, bold: bool = False) -> None:
        self.paper.text(x, y, text, size=size, color=colour, weight="bold" if bold else "normal", va="center")

    def panel(self, x: float, y: float, width: float = PANEL, height: float = PANEL) -> Axes:
        box = (x / WIDTH, 1 - (y + height) / self.height, width / WIDTH, height / self.height)
        return self.figure.add_axes(box, xticks=[], yticks=[], facecolor="black")

    def picture(self) -> Image.Image:
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _column(index: int) -> int:
    return MARGIN + index * (PANEL + GAP)


def _short(text: str, longest: int) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= longest else f"{text[: longest // 3]}…{text[longest // 3 + 1 - longest :]}"


def _side(case: Case, answer: Answer) -> str:
    if stated := case.sample.eye or (case.photo and case.photo.eye):
        return f"  ·  {stated} eye"
    judged = case.anatomy.eye if case.anatomy and not is_turned(answer.flags) else None
    return f"  ·  {judged} eye, judged from the picture" if judged else ""


def _show(axes: Axes, pixels: np.ndarray, frame: Frame) -> None:
    axes.imshow(pixels, extent=(0, pixels.shape[1], len(pixels), 0), interpolation="hanning")
    axes.set(xlim=(frame.x, frame.x + frame.side), ylim=(frame.y + frame.side, frame.y))


def _photograph(page: _Page, pixels: np.ndarray, maps: Maps | None) -> None:
    height, width = pixels.shape[:2]
    side = max(height, width)
    axes = page.panel(_column(0), TOP)
    _show(axes, pixels, Frame((width - side) / 2, (height - side) / 2, side))
    page.text(_column(0), TOP - 16, "Photograph", 13, bold=True)
    if maps and maps.frame.side < 0.9 * side:
        frame = maps.frame
        axes.add_patch(Rectangle((frame.x, frame.y), frame.side, frame.side, fill=False, color="white", linestyle="--"))
        page.text(_column(0), TOP + PANEL + 16, "dashed: what the networks see", 11, FAINT)


def _outlines(page: _Page, case: Case) -> None:
    anatomy = case.anatomy
    page.text(
        _column(1),
        TOP - 16,
        "Optic disc, outlines as given" if anatomy and anatomy.given else "Optic disc",
        13,
        bold=True,
    )
    if not (case.photo and anatomy and anatomy.disc):
        page.text(_column(1), TOP + LINE, "could not be outlined", 12, FAINT)
        return
    axes, side = page.panel(_column(1), TOP), DISC_SPAN * anatomy.disc.diameter
    _show(axes, case.photo.pixels, Frame(anatomy.disc.x - side / 2, anatomy.disc.y - side / 2, side))
    for outline, colour in ((anatomy.disc_outline, DISC_COLOUR), (anatomy.cup_outline, CUP_COLOUR)):
        assert outline is not None
        axes.add_patch(Polygon(outline, fill=False, color=np.divide(colour, 255), linewidth=1.6))
    if outline_flags(anatomy):
        page.text(_column(1), TOP + PANEL + 16, "doubtful outline: check both lines", 11, WARNING, bold=True)
    elif anatomy.given:
        page.text(_column(1), TOP + PANEL + 16, "a network reads the pixels, not these lines", 11, FAINT)
    else:
        page.text(_column(1), TOP + PANEL + 16, "outer line: disc; inner line: cup", 11, FAINT)


def _findings(page: _Page, answer: Answer, voters: Sequence[str], flags: Sequence[str]) -> None:
    left, right, y = _column(2) + 16, _column(3), TOP - 16
    page.text(left, y, "Cup-to-disc ratio", 13, bold=True)
    vertical = None if answer.cdr_vertical is None else f"{answer.cdr_vertical:.2f} ({answer.cupping} cup)"
    area = None if answer.cdr_area is None else f"{answer.cdr_area:.2f}"
    for row, (name, value) in enumerate([("vertical", vertical), ("by area", area)], 1):
        page.text(left, y + row * LINE + 4, name)
        page.text(left + 90, y + row * LINE + 4, value or "not measured", bold=name == "vertical")
    y = _probabilities(page, answer, right, y) + LINE + 22
    if voters:
        aside = "" if answer.threshold is None else " (the threshold decides, not their count)"
        page.text(left, y, f"Members' votes{aside}", 13, bold=True)
        for name in voters:
            y += LINE
            page.text(left, y + 4, _short(wording.member_title(name), 34))
            if vote := answer.votes.get(name):
                page.text(right, y + 4, f"for {_short(wording.class_title(vote, list(answer.probabilities)), 32)}")
            else:
                page.text(right, y + 4, "abstains", colour=FAINT)
        y += LINE + 22
    page.text(left, y, "Flags", 13, bold=True)
    for row, line in enumerate(flags or ["none"], 1):
        page.text(left, y + row * LINE + 4, line, colour=WARNING if flags else FAINT, bold=bool(flags))


def _probabilities(page: _Page, answer: Answer, x: float, y: int) -> int:
    """The probability of disease with its threshold, then its parts if it has several. Returns the last line's y."""
    assert answer.p_disease is not None
    page.text(x, y, f"Probability of {_short(wording.disease(answer), 21)}", 13, bold=True)
    y += LINE + 4
    _bar(page, x, y, WIDE_BAR, answer.p_disease)
    if answer.threshold is not None:
        mark = x + WIDE_BAR * answer.threshold
        page.paper.add_patch(Rectangle((mark - 1, y - 13), 3, 26, color=INK, linewidth=0))
        page.text(max(mark - 33, x), y + LINE - 3, "threshold", 10, FAINT)
    y += LINE
    classes = list(answer.probabilities)
    likeliest = sorted(classes[1:], key=answer.probabilities.__getitem__)[-MOST_CLASSES:] if len(classes) > 2 else []
    for name in filter(likeliest.__contains__, classes):
        y += LINE
        page.text(x, y, _short(wording.class_title(name, classes), 19))
        _bar(page, x + WIDE_BAR - NARROW_BAR, y, NARROW_BAR, answer.probabilities[name])
    return y


def _bar(page: _Page, x: float, y: float, width: float, probability: float) -> None:
    for share, colour in ((1, "#e3e8ec"), (probability, BAR)):
        page.paper.add_patch(Rectangle((x, y - 8), width * share, 14, color=colour, linewidth=0))
    page.text(x + width + 9, y, percent(probability))


def _maps(page: _Page, pixels: np.ndarray, maps: Maps, classes: Sequence[str], top: int) -> None:
    target = _short(wording.class_title(maps.target, classes), 30)
    networks = _short(", ".join(map(wording.member_title, maps.networks)), 85)
    page.text(MARGIN, top, f"What speaks for {target} in {networks}", 14, bold=True)
    # On grey, the retina's own yellow cannot be taken for heat.
    grey = np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3)
    for index, (method, heat) in enumerate(maps.heats.items()):
        _show(page.panel(_column(index), top + 52), np.asarray(overlaid(grey, heat)), maps.frame)
        page.text(_column(index), top + 36, TITLES[method], 13)
        page.text(
            _column(index), top + PANEL + 68, CAPTIONS[method] if heat.any() else "has nothing to show", 11, FAINT
        )
    y = top + PANEL + 112
    scale = overlaid(np.full((1, 256, 3), 128, np.uint8), np.linspace(0, 1, 256)[None])
    page.panel(MARGIN + 50, y - 10, PANEL - 50, 18).imshow(scale, aspect="auto")
    page.text(MARGIN, y, "none", 11)
    page.text(MARGIN + PANEL + 10, y, "most", 11)
    page.text(
        _column(1) + 70,
        y,
        "Each map is scaled to its own peak. It shows what the networks use, not where disease is.",
        11,
        FAINT,
    )
