"""The tables of a result as text cells, shared by the terminal, the Markdown summary and the page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glaucoma_fusion.data.labels import is_glaucoma
from glaucoma_fusion.metrics.comparison import SIGNIFICANCE
from glaucoma_fusion.metrics.titles import HEADLINE, METRICS
from glaucoma_fusion.system.progress import duration

UNDEFINED = "n/a"
WITH_INTERVAL = " (95% interval)"
CONFUSION_CORNER = "Label / prediction"
DECIMALS = ("auc", "partial_auc", "kappa", "quadratic_kappa", "ece", "brier")  # the rest are shown as percentages
STUDY = ("accuracy", "sensitivity", "specificity", "precision", "f1", "g_mean", "auc")

Json = Mapping[str, Any]


@dataclass(frozen=True)
class TextCell:
    text: str
    interval: str = ""
    value: float | None = None  # the same as numbers, for CSV
    bounds: Sequence[float] = ()

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


@dataclass(frozen=True)
class TextRow:
    name: str
    cells: Sequence[TextCell]
    marked: bool = False


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[TextRow]


def number(metric: str, value: float | None) -> str:
    """Rounded, but never up to a perfect score."""
    if value is None:
        return UNDEFINED
    if 0.999 < value < 1 - 1e-12:
        value = 0.999
    return f"{value:.3f}" if metric in DECIMALS else f"{value:.1%}"


def cell(summary: Json, metric: str) -> TextCell:
    bounds = summary.get("ci", {}).get(metric) or ()
    ends = [number(metric, bound).removesuffix("%") for bound in bounds]
    interval = (" to " if bounds and bounds[0] < 0 else "–").join(ends)
    return TextCell(number(metric, summary[metric]), interval, summary[metric], bounds)


def count_cell(count: int) -> TextCell:
    return TextCell(f"{count:,}", value=count)


def difference_cell(metric: str, test: Json) -> TextCell:
    """A difference with its sign and interval. That of two percentages is in points."""
    if test["difference"] is None:
        return TextCell(UNDEFINED)
    scale, digits = (1, 3) if metric in DECIMALS else (100, 1)
    lead, *ends = (f"{value * scale:+z.{digits}f}" for value in (test["difference"], *(test["ci"] or ())))
    return TextCell(lead + " points" * (metric not in DECIMALS), " to ".join(ends))


def p_text(p_value: float | None) -> str:
    """Two digits, never rounded up to the level of significance."""
    if p_value is None:
        return UNDEFINED
    if p_value < 0.001:
        return "< 0.001"
    return "0.049" if 0.049 < p_value < SIGNIFICANCE else f"{p_value:.2g}"


def differences_table(comparison: Json) -> TextTable:
    """What `compare` found."""
    lines = [
        TextRow(
            METRICS[name],
            [
                *(TextCell(number(name, test[key])) for key in "ab"),
                difference_cell(name, test),
                TextCell(p_text(test["p_value"])),
            ],
        )
        for name, test in comparison["metrics"].items()
    ]
    return TextTable(["Metric", "A", "B", "A minus B" + WITH_INTERVAL, "p"], lines)


def threshold_text(threshold: float) -> str:
    """With two digits of its distance from 0 or 1."""
    return f"{threshold:.{max(0, -1 - math.floor(math.log10(max(min(threshold, 1 - threshold), 1e-6))))}%}"


def before_after_table(adaptation: Json) -> TextTable:
    """Sensitivity and specificity are of any disease against health, as the threshold's are."""
    sides = adaptation["before"], adaptation["after"]
    healthy = [next(iter(side["per_class"].values())) for side in sides]
    lines = [
        TextRow(METRICS["sensitivity"], [cell(each, "specificity") for each in healthy]),
        TextRow(METRICS["specificity"], [cell(each, "sensitivity") for each in healthy]),
        *(TextRow(METRICS[name], [cell(side, name) for side in sides]) for name in ("auc", "accuracy", "ece", "brier")),
    ]
    return TextTable(["Metric", "Before" + WITH_INTERVAL, "After, out of fold"], lines)


def thresholds_table(adaptation: Json) -> TextTable:
    lines = [
        TextRow(
            row["target"] + " (chosen)" * row["chosen"],
            [
                TextCell(threshold_text(row["threshold"])),
                *(cell(row, name) for name in ("sensitivity", "specificity")),
                *(count_cell(round(row[name])) for name in ("referrals_per_1000", "misses_per_1000")),
            ],
            row["chosen"],
        )
        for row in adaptation["thresholds"]
    ]
    header = ["Set for", "Threshold", "Sensitivity", "Specificity", "Referrals per 1,000", "Misses per 1,000"]
    return TextTable(header, lines)


def score_table(
    title: str, summaries: Mapping[str, Json], names: Sequence[str], marked: str | None = None
) -> TextTable:
    """A line per summary. Coverage gets a column where some images have no answer."""
    if any(summary.get("coverage", 1) != 1 for summary in summaries.values()):
        names = [*names, "coverage"]
    lines = [TextRow(key, [cell(summary, name) for name in names], key == marked) for key, summary in summaries.items()]
    return TextTable([title, *(METRICS[name] for name in names)], lines)


def members_table(metrics: Json) -> TextTable:
    fusion = fusion_name(metrics)
    return score_table("Model", {**metrics["members"], fusion: metrics["fusion"]}, STUDY, fusion)


def baseline_table(metrics: Json) -> TextTable | None:
    """The CDR alone beside the fusion, on the images that have both."""
    baseline = metrics.get("cdr_alone")
    if not baseline:
        return None
    images = count_cell(baseline["counts"]["scored"])
    lines = [
        TextRow("CDR alone", [images, cell(baseline, "auc")]),
        TextRow(fusion_name(metrics), [images, cell(baseline["fusion"], "auc")], marked=True),
    ]
    title = "AUC" if len(metrics["classes"]) == 2 else f"AUC, {metrics['classes'][0]} against the rest"
    return TextTable(["Baseline", "Images", title], lines)


def rules_table(metrics: Json) -> TextTable:
    return score_table("Rule", metrics["rules"], (*HEADLINE, "f1", "brier"), metrics["rule"])


def classes_table(metrics: Json) -> TextTable:
    return score_table("Class", metrics["fusion"]["per_class"], STUDY[1:])


def patients_table(metrics: Json) -> TextTable | None:
    """Each model by patient, and the fusion by image beside it."""
    by_patient, fusion = metrics.get("by_patient"), fusion_name(metrics)
    if not by_patient:
        return None
    summaries = {**by_patient["members"], fusion: by_patient["fusion"], f"{fusion}, by image": metrics["fusion"]}
    return parts_table("By patient", summaries, "Scored", fusion)


def folds_table(metrics: Json) -> TextTable | None:
    return parts_table("Fold", metrics["fusion"]["folds"]) if metrics["protocol"]["folds"] > 1 else None


def parts_table(
    title: str, summaries: Mapping[str, Json], unit: str = "Images", marked: str | None = None
) -> TextTable:
    """Scores with the number of rows behind each, as for folds or subgroups."""
    table = score_table(title, summaries, HEADLINE, marked)
    lines = []
    for line, summary in zip(table.rows, summaries.values(), strict=True):
        healthy, scored = sum(summary["confusion"][0]), summary["counts"]["scored"]
        lines.append(TextRow(line.name, [count_cell(scored), count_cell(scored - healthy), *line.cells], line.marked))
    return TextTable([title, unit, "Diseased", *table.header[1:]], lines)


def sources_table(metrics: Json) -> TextTable:
    """Each model's AUC within each source, and the mean, which differences between the sources cannot move."""
    fusion, lines = fusion_name(metrics), []
    for name, summary in {**metrics["members"], fusion: metrics["fusion"]}.items():
        values = [part["auc"] for part in summary["sources"].values()]
        mean = None if None in values else sum(values) / len(values)
        lines.append(TextRow(name, [TextCell(number("auc", value)) for value in (*values, mean)], name == fusion))
    return TextTable(["AUC by source", *metrics["fusion"]["sources"], "Mean"], lines)


def fusion_table(metrics: Json, names: Sequence[str] = tuple(METRICS)) -> TextTable:
    """The fusion's metrics one below the other."""
    shown = [name for name in names if name != "quadratic_kappa" or has_stages(metrics["classes"])]
    lines = [TextRow(METRICS[name], [cell(metrics["fusion"], name)]) for name in shown]
    return TextTable(["Fusion", "Estimate" + WITH_INTERVAL], lines)


def checks_table(checks: Sequence[Json]) -> TextTable:
    lines = []
    for check in checks:
        value = "undefined" if check["value"] is None else f"{check['value']:.6g}"
        cells = [TextCell(value), TextCell("met" if check["passed"] else "MISSED")]
        lines.append(TextRow(check["requirement"], cells, marked=not check["passed"]))
    return TextTable(["Requirement", "Value", "Outcome"], lines)


def confusion_table(title: str, summary: Json, classes: Sequence[str]) -> TextTable:
    rows = zip(classes, summary["confusion"], strict=True)
    return TextTable([title, *classes], [TextRow(label, [count_cell(count) for count in row]) for label, row in rows])


def audit_table(audit: Json) -> TextTable:
    copies = audit["copies"]
    facts = {
        "Images": audit["images"],
        **{f"Labelled {label}": count for label, count in audit["classes"].items()},
        **{f"From {source}": count for source, count in audit["sources"].items() if len(audit["sources"]) > 1},
        "Patients": audit["patients"],
        "Images of no known patient": audit["without_patient"],
        "Groups of patients and copies": audit["groups"],
        "Photographs with exact copies": sum(copy["exact"] for copy in copies),
        "Photographs with near copies": sum(not copy["exact"] for copy in copies),
        "Copies with conflicting labels": sum(copy["conflicting"] for copy in copies),
        "Grey images": audit["grey"],
    }
    lines = [TextRow(name, [count_cell(count)]) for name, count in facts.items()]
    lines += [
        TextRow(f"Shortcut AUC: {cue}", [TextCell(number("auc", auc))]) for cue, auc in audit["shortcuts"].items()
    ]
    return TextTable(["Check", "Found"], lines)


def times_table(histories: Mapping[str, Json], members: Json) -> TextTable:
    lines = []
    for name, history in histories.items():
        member = members.get(name) or {}
        weights = (member.get("weights") or {}).get("source") or "–"
        lines.append(
            TextRow(
                name, [TextCell(weights), TextCell(member.get("view") or "–"), TextCell(duration(history["seconds"]))]
            )
        )
    return TextTable(["Member", "Weights", "View", "Training time"], lines)


def fusion_name(metrics: Json) -> str:
    return f"fusion ({metrics['rule']})"


def has_stages(classes: Sequence[str]) -> bool:
    return len(classes) > 2 and all(is_glaucoma(label) for label in classes[1:])
