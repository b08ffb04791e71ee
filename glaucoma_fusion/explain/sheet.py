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
from glaucoma_fusion.explain.methods import TITLES
from glaucoma_fusion.explain.overlay import overlaid
from glaucoma_fusion.explain.wording import verdict
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.preprocessing.views import Frame
from glaucoma_fusion.system.wording import percent, printable

# Lengths are in pixels of the sheet, from its top left corner.
DPI, WIDTH, MARGIN, PANEL, GAP, LINE = 100, 1640, 40, 372, 24, 27
TOP = 150  # of the first row of panels
INK, FAINT, WARNING, BAR = "#16222e", "#55616d", "#8a4a00", "#0072b2"
DISC_SPAN = 1.6  # disc diameters across the panel with the outlines
MOST_CLASSES = 4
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


def draw_sheet(case: Case, answer: Answer, members: Sequence[str], maps: Maps | None) -> Image.Image:
    assert case.photo and answer.prediction
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]
    flags = textwrap.wrap("; ".join(answer.flags), 70)
    middle = TOP + max(PANEL, LINE * (MOST_CLASSES + len(members) + len(flags) + 4)) + 70
    with matplotlib.rc_context({"text.parse_math": False, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = _Page(middle + (PANEL + 190 if maps else 50))
        page.text(MARGIN, 52, _short(verdict(answer), 66), 26, bold=True)
        page.text(MARGIN, 92, _short(answer.image, 120) + _side(case, answer), 12, FAINT)
        _photograph(page, case.photo.pixels, maps)
        _outlines(page, case)
        _findings(page, answer, members, flags)
        if maps:
            _maps(page, case.photo.pixels, maps, middle)
        else:
            page.text(MARGIN, middle - 15, "No maps: only networks have them, and none is explained here.", 12, FAINT)
        page.text(MARGIN, page.height - 25, "A gfuse sheet, for research use only.", 10, FAINT)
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
    eye = case.anatomy.eye if case.anatomy and not is_turned(answer.flags) else case.sample.eye
    return f"  ·  {eye} eye" if eye else ""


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
    page.text(_column(1), TOP + PANEL + 16, "outer line: disc; inner line: cup", 11, FAINT)


def _findings(page: _Page, answer: Answer, members: Sequence[str], flags: Sequence[str]) -> None:
    left, right, y = _column(2) + 16, _column(3), TOP - 16
    page.text(left, y, "Cup-to-disc ratio", 13, bold=True)
    ratios = [("vertical", answer.cdr_vertical), ("by area", answer.cdr_area)]
    rows = [(name, "not measured" if ratio is None else f"{ratio:.2f}") for name, ratio in ratios]
    for row, (name, value) in enumerate([*rows, ("cupping", answer.cupping or "not measured")], 1):
        page.text(left, y + row * LINE + 4, name)
        page.text(left + 130, y + row * LINE + 4, value, bold=True)
    page.text(right, y, "Probability", 13, bold=True)
    likeliest = sorted(answer.probabilities, key=answer.probabilities.__getitem__)[-MOST_CLASSES:]
    for row, name in enumerate((name for name in answer.probabilities if name in likeliest), 1):
        _bar(page, right, y + row * LINE + 4, name, answer.probabilities[name])
    y += (MOST_CLASSES + 1) * LINE + 14
    page.text(left, y, "Members' votes", 13, bold=True)
    for name in members:
        y += LINE
        page.text(left, y + 4, name)
        if vote := answer.votes.get(name):
            _bar(page, right, y + 4, vote, answer.members[name][vote])
        else:
            page.text(right, y + 4, "abstains", colour=FAINT)
    y += LINE + 22
    page.text(left, y, "Flags", 13, bold=True)
    for row, line in enumerate(flags or ["none"], 1):
        page.text(left, y + row * LINE + 4, line, colour=WARNING if flags else FAINT, bold=bool(flags))


def _bar(page: _Page, x: float, y: float, name: str, probability: float) -> None:
    page.text(x, y, _short(name, 17))
    for share, colour in ((1, "#e3e8ec"), (probability, BAR)):
        page.paper.add_patch(Rectangle((x + 185, y - 8), 120 * share, 14, color=colour, linewidth=0))
    page.text(x + 314, y, percent(probability))


def _maps(page: _Page, pixels: np.ndarray, maps: Maps, top: int) -> None:
    page.text(
        MARGIN,
        top,
        f"What speaks for {_short(maps.target, 30)} in {_short(', '.join(maps.networks), 85)}",
        14,
        bold=True,
    )
    # On grey, the retina's own yellow cannot be taken for heat.
    grey = np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3)
    for index, (method, heat) in enumerate(maps.heats.items()):
        _show(page.panel(_column(index), top + 52), np.asarray(overlaid(grey, heat)), maps.frame)
        page.text(_column(index), top + 36, TITLES[method], 13)
        page.text(
            _column(index), top + PANEL + 68, CAPTIONS[method] if heat.any() else "found nothing for it", 11, FAINT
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
