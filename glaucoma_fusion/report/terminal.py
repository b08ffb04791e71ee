"""A result as plain text."""

from rich.cells import cell_len

from glaucoma_fusion.metrics.titles import HEADLINE
from glaucoma_fusion.report import sentences, text_tables
from glaucoma_fusion.report.text_tables import Json, TextTable
from glaucoma_fusion.system.wording import printable

SHORT_TITLES = {"Sensitivity": "Sens.", "Specificity": "Spec.", "Precision": "Prec.", "Accuracy": "Acc."}
KEY_METRICS = (*HEADLINE, "sensitivity_at_95_specificity", "quadratic_kappa", "ece", "coverage")


def results_text(metrics: Json) -> str:
    """Members against the fusion, the rules side by side, and the fusion with its intervals. Without the notes."""
    blocks = [aligned(text_tables.members_table(metrics)), aligned(text_tables.rules_table(metrics))]
    if baseline := text_tables.baseline_table(metrics):
        blocks.insert(1, aligned(baseline, intervals=True))
    if patients := text_tables.patients_table(metrics):
        blocks.append(aligned(patients))
    if "source" in metrics["subgroups"]:
        blocks.append(aligned(text_tables.parts_table("Source", metrics["subgroups"]["source"])))
    blocks.append(aligned(text_tables.fusion_table(metrics, KEY_METRICS), intervals=True))
    blocks.append("\n".join(map(printable, [sentences.scope(metrics), *sentences.comparisons(metrics)])))
    if advice := [f"{finding} To switch:\n  {command}" for finding, command in sentences.switch_advice(metrics)]:
        blocks.append(printable("\n".join([*advice, sentences.SWITCH_CAVEAT])))
    return "\n\n".join(blocks)


def comparison_text(comparison: Json) -> str:
    """What `compare` found. Without the notes."""
    names = printable(f"A: {comparison['a']}\nB: {comparison['b']}")
    verdicts = printable("\n".join(sentences.difference_verdicts(comparison)))
    return "\n\n".join([names, aligned(text_tables.differences_table(comparison), intervals=True), verdicts])


def adaptation_text(adaptation: Json) -> str:
    """Before against after, and the thresholds to choose from. Without the notes."""
    return "\n\n".join(
        [
            aligned(text_tables.before_after_table(adaptation), intervals=True),
            printable("\n".join(sentences.adaptation_outcome(adaptation))),
            aligned(text_tables.thresholds_table(adaptation)),
            sentences.thresholds_basis(adaptation),
        ]
    )


def aligned(table: TextTable, intervals: bool = False) -> str:
    rows = [[SHORT_TITLES.get(title, title) for title in table.header]]
    rows += [[line.name, *(str(cell) if intervals else cell.text for cell in line.cells)] for line in table.rows]
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def padded(column: int, text: str) -> str:
        space = " " * (widths[column] - cell_len(text))
        return text + space if column == 0 or intervals else space + text

    return "\n".join("  ".join(padded(*entry) for entry in enumerate(row)).rstrip() for row in rows)
