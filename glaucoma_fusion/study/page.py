"""A study's report.html: one page that needs no network."""

import base64

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glaucoma_fusion.report.figures import COLOURS, FAINT, INK, STYLE, svg_text
from glaucoma_fusion.report.templates import template
from glaucoma_fusion.report.text_tables import Json
from glaucoma_fusion.study import tables
from glaucoma_fusion.study.config import TITLES, spelled

PANELS = 3
PANEL, GAP, ROW, LETTER, MARGIN = 1.9, 0.35, 0.24, 0.066, 0.35  # inches


def render(results: Json) -> str:
    with matplotlib.rc_context(STYLE):
        boxes = base64.b64encode(svg_text(box_plots(results)).encode()).decode()
    return template("study/study.html.j2").render(results=results, tables=tables, spelled=spelled, boxes=boxes)


def box_plots(results: Json) -> Figure:
    """A row per cell, best first, and a panel per metric."""
    cells, metrics = tables.ranked(results), list(dict.fromkeys([results["metric"], "accuracy", "f1", "loss"]))
    metrics = metrics if len(metrics) == PANELS else [name for name in metrics if name != "f1"]
    left = 0.2 + LETTER * max(len(cell["name"]) for cell in cells)
    width, height = left + PANELS * (PANEL + GAP), ROW * len(cells) + 3 * MARGIN
    figure = Figure((width, height))
    for place, metric in enumerate(metrics):
        x = left + place * (PANEL + GAP)
        axes = figure.add_axes((x / width, MARGIN / height, PANEL / width, 1 - 2 * MARGIN / height))
        scores = [[value for value in cell["by_fold"][metric] if value is not None] for cell in cells]
        axes.boxplot(
            scores,
            positions=range(len(cells)),
            orientation="horizontal",
            widths=0.6,
            whis=(0, 100),
            showcaps=False,
            showfliers=False,
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": "#cfe3f1", "edgecolor": COLOURS[0]},
            whiskerprops={"color": COLOURS[0]},
            medianprops={"color": INK},
        )
        rows = [row for row, values in enumerate(scores) for _ in values]
        axes.scatter([value for values in scores for value in values], rows, 5, INK, alpha=0.6, linewidths=0, zorder=3)
        names = [] if place else [cell["name"] for cell in cells]
        axes.set_yticks(range(len(names)), names)
        axes.set(ylim=(len(cells) - 0.3, -0.7), title=TITLES[metric], axisbelow=True)
        axes.grid(axis="x", color=FAINT, linewidth=0.4)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if metric not in tables.PLAIN_NUMBERS:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
