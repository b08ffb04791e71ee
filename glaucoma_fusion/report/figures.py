"""The report's figures, as SVG text. Their layouts are fixed, since Matplotlib's own would draw each one twice."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from glaucoma_fusion.report.text_tables import Json, fusion_name, number
from glaucoma_fusion.system.wording import printable

INK, FAINT = "#16222e", "#b5bec7"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's, for the colour-blind
DASHES: Final = ("-", "--", ":", "-.")
LONGEST_NAME = 26
STYLE: dict[Any, object] = {
    "svg.fonttype": "none",  # text stays text: any script shows, and a journal can set it in its own font
    "svg.hashsalt": "gfuse",
    "text.parse_math": False,  # a class may have dollar signs in its name
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def draw_figures(metrics: Json, plot_data: Json, histories: Mapping[str, Sequence[Json]]) -> dict[str, str]:
    """SVG by figure name. `histories` holds each member's folds. A figure with nothing to show is left out."""
    # The viewer sets the text in its own fonts, so it does not matter if Matplotlib's lacks a character.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {name: svg_text(figure) for name, figure in _figures(metrics, plot_data, histories)}


def _figures(metrics: Json, plot_data: Json, histories: Mapping[str, Sequence[Json]]) -> Iterator[tuple[str, Figure]]:
    if not metrics["fusion"]["counts"]["scored"]:
        return
    yield "confusion", _confusion(metrics)
    if any(curves["fusion"] for curves in plot_data["roc"].values()):
        yield "roc", _roc(metrics, plot_data["roc"])
    if any(curves["fusion"] for curves in plot_data.get("precision_recall", {}).values()):
        yield "precision_recall", _precision_recall(metrics, plot_data["precision_recall"])
    if plot_data.get("decision"):
        yield "decision", _decision(metrics, plot_data["decision"])
    yield "calibration", _calibration(metrics, plot_data["calibration"])
    trained = {name: folds for name, folds in histories.items() if any(fold.get("loss") for fold in folds)}
    if trained:
        yield "training", _training(trained, list(metrics["members"]))


def _confusion(metrics: Json) -> Figure:
    counts, names = np.array(metrics["fusion"]["confusion"]), [_short(name) for name in metrics["classes"]]
    shares, k = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), len(names)
    side, margin = max(2.6, 0.55 * k), 0.075 * max(map(len, names))
    slanted = margin > side / k
    figure, (axes,) = _panels(1, 1, (side, side), left=0.5 + margin, below=0.55 + 0.7 * margin * slanted)
    axes.pcolormesh(np.arange(k + 1) - 0.5, np.arange(k + 1) - 0.5, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        text = f"{count:,}\n{number('accuracy', shares[row, column])}" if count else "0"
        axes.text(column, row, text, ha="center", va="center", color="white" if shares[row, column] > 0.55 else INK)
    axes.set_xticks(range(k), names, rotation=40 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(k), names)
    axes.set(ylim=(k - 0.5, -0.5), xlabel="Predicted", ylabel="Label")
    axes.spines[:].set_visible(False)
    return figure


def _roc(metrics: Json, by_class: Json) -> Figure:
    figure, panels = _class_panels(metrics, by_class, "1 − specificity", "Sensitivity")
    for label, axes in panels.items():
        axes.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, zorder=0)
        _draw_models(axes, by_class[label]["fusion"], list(by_class[label]["members"].values()))
        decided = metrics["fusion"]["per_class"][label]
        axes.plot(decided["false_positive_rate"], decided["sensitivity"], "o", color=INK, markerfacecolor="white")
    aucs = [summary["auc"] for summary in (metrics["fusion"], *metrics["members"].values())]
    _model_legend(figure, metrics, "Mean AUC" if len(by_class) > 1 else "AUC", aucs)
    return figure


def _precision_recall(metrics: Json, by_class: Json) -> Figure:
    figure, panels = _class_panels(metrics, by_class, "Recall (sensitivity)", "Precision")
    models = {label: [curves["fusion"], *curves["members"].values()] for label, curves in by_class.items()}
    for label, axes in panels.items():
        # Each precision holds from the recall before it, so that the area under the steps is the average precision.
        fusion, *members = (curve and _steps(*curve["points"]) for curve in models[label])
        axes.axhline(fusion[1][-1], color=FAINT, linewidth=0.8, zorder=0)
        _draw_models(axes, fusion, members)
        decided = metrics["fusion"]["per_class"][label]
        if decided["precision"] is not None:
            axes.plot(decided["sensitivity"], decided["precision"], "o", color=INK, markerfacecolor="white")
    means = [
        float(np.mean([curve["average_precision"] for curve in curves])) if all(curves) else None
        for curves in zip(*models.values(), strict=True)
    ]
    _model_legend(figure, metrics, "Mean average precision" if len(by_class) > 1 else "Average precision", means)
    return figure


def _steps(recall: Sequence[float], precision: Sequence[float]) -> list[np.ndarray]:
    return [np.repeat([0, *recall], 2)[1:-1], np.repeat(precision, 2)]


def _decision(metrics: Json, curve: Json) -> Figure:
    figure, (axes,) = _panels(1, 1, (3.2, 2.4), left=0.8, right=2.7)
    axes.plot(curve["thresholds"], curve["fusion"], color=INK, linewidth=2, label=fusion_name(metrics), zorder=3)
    axes.plot(curve["thresholds"], curve["refer_all"], color=COLOURS[5], linestyle="--", label="refer all")
    axes.axhline(0, color=FAINT, label="refer none")
    top = curve["prevalence"]
    axes.set(xlim=(0, 1), ylim=(-0.2 * top, 1.05 * top), ylabel="Net benefit")
    axes.set_xlabel("Probability of disease at which one refers")
    axes.legend(loc="upper left", bbox_to_anchor=(1.03, 1))
    return figure


def _class_panels(metrics: Json, by_class: Json, across: str, up: str) -> tuple[Figure, dict[str, Axes]]:
    """A unit square for each class that has a curve, with room for `_model_legend`."""
    drawn = [label for label, curves in by_class.items() if curves["fusion"]]
    side = 3.2 if len(drawn) == 1 else 2.2
    figure, panels = _panels(len(drawn), 3, (side, side), right=2.7, at_least=0.2 * (len(metrics["members"]) + 3))
    for axes, label in zip(panels, drawn, strict=True):
        _unit_square(axes, across, up)
        axes.set_title(_short(label) + " against the rest" * (len(by_class) > 1))
    return figure, dict(zip(drawn, panels, strict=True))


def _draw_models(axes: Axes, fusion: Sequence[Any], members: Sequence[Any]) -> None:
    for position, points in enumerate(members):
        if points:
            axes.add_line(_member_line(position, *points))
    axes.plot(*fusion, color=INK, linewidth=2)


def _model_legend(figure: Figure, metrics: Json, title: str, areas: Sequence[float | None]) -> None:
    """The fusion and then each member, with the area under its curve."""
    names = [fusion_name(metrics), *metrics["members"]]
    handles = [Line2D([], [], color=INK, linewidth=2), *(_member_line(i, [], []) for i in range(len(names) - 1))]
    labels = [f"{number('auc', area)}  {_short(name)}" for name, area in zip(names, areas, strict=True)]
    corner = (1 - 2.6 / figure.get_figwidth(), 1 - 0.25 / figure.get_figheight())
    figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, title=title, alignment="left")


def _calibration(metrics: Json, bins: Sequence[Sequence[float]]) -> Figure:
    stated, came_true, sizes = np.array(bins).T
    figure, (axes,) = _panels(1, 1, (2.6, 2.6))
    if len(metrics["classes"]) == 2:
        label = _short(metrics["classes"][1])
        _unit_square(axes, f"Probability of {label}", f"Share with {label}")
    else:
        _unit_square(axes, "Probability of the likeliest class", "Share in that class")
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, zorder=0)
    axes.scatter(stated, came_true, 8 + 200 * sizes / sizes.max(), COLOURS[0], alpha=0.8, linewidths=0, clip_on=False)
    return figure


def _training(histories: Mapping[str, Sequence[Json]], members: Sequence[str]) -> Figure:
    """The mean over the folds, in one panel per measure: a panel per member would take seconds to draw."""
    figure, panels = _panels(4, 2, (2.6, 1.6), right=2.3, at_least=0.2 * (len(histories) + 2))
    titles = {
        "loss": "Training loss",
        "held_out_loss": "Held-out loss",
        "accuracy": "Training accuracy",
        "held_out_accuracy": "Held-out accuracy",
    }
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        for name, folds in histories.items():
            series = [fold[measure] for fold in folds if fold["fold"] is not None and fold.get(measure)]
            if series:
                mean = np.array([values[: min(map(len, series))] for values in series], dtype=float).mean(axis=0)
                line = axes.add_line(_member_line(members.index(name), np.arange(1, len(mean) + 1), mean))
                line.set(marker="o", markersize=2.5, markevery=[len(mean) - 1])
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.autoscale_view()
    handles = [_member_line(members.index(name), [], []) for name in histories]
    corner = (1 - 2.2 / figure.get_figwidth(), 1 - 0.25 / figure.get_figheight())
    figure.legend(handles, [_short(name) for name in histories], loc="upper left", bbox_to_anchor=corner)
    return figure


def _panels(
    count: int,
    columns: int,
    size: tuple[float, float],
    left: float = 0.65,
    below: float = 0.55,
    right: float = 0.15,
    at_least: float = 0,
) -> tuple[Figure, list[Axes]]:
    """A grid of axes. All lengths are inches; `at_least` is the figure's least height."""
    columns, above = min(columns, count), 0.3
    step_x, step_y = left + size[0], above + size[1] + below
    width, height = columns * step_x + right, max(math.ceil(count / columns) * step_y, at_least)
    figure, panels = Figure((width, height)), []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = column * step_x + left, height - (row + 1) * step_y + below
        axes = figure.add_axes((x / width, y / height, size[0] / width, size[1] / height))
        axes.xaxis.set_label_coords(0.5, (0.25 - below) / size[1])
        axes.yaxis.set_label_coords((0.25 - left) / size[0], 0.5)
        panels.append(axes)
    return figure, panels


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlabel=across, ylabel=up)


def _member_line(position: int, x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray) -> Line2D:
    turn, colour = divmod(position, len(COLOURS))
    return Line2D(x, y, color=COLOURS[colour], linestyle=DASHES[turn % len(DASHES)], linewidth=1.1)


def _short(name: str) -> str:
    return printable(name if len(name) <= LONGEST_NAME else f"{name[:12]}…{name[13 - LONGEST_NAME :]}")


def svg_text(figure: Figure) -> str:
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None})
    return stream.getvalue()
