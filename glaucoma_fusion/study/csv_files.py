"""A study's results as CSV."""

from glaucoma_fusion.report.text_tables import Json
from glaucoma_fusion.study.config import TITLES, spelled
from glaucoma_fusion.system.spreadsheet import csv_text


def repeats_csv(results: Json) -> str:
    columns = ("seed", "images", "coverage", *TITLES, "seconds")
    rows = (
        [*_axes(cell), number, *(repeat[column] for column in columns)]
        for cell in results["cells"]
        for number, repeat in enumerate(cell["repeats"])
    )
    return csv_text((*results["axes"], "repeat", *columns), rows)


def summary_csv(results: Json) -> str:
    header = [f"{name}{end}" for name in TITLES for end in ("", "_low", "_high")]
    rows = (
        [
            *_axes(cell),
            len(cell["repeats"]),
            cell["coverage"],
            *(value for name in TITLES for value in (cell[name], *(cell["ci"][name] or (None, None)))),
        ]
        for cell in results["cells"]
    )
    return csv_text((*results["axes"], "repeats", "coverage", *header), rows)


def tests_csv(results: Json) -> str:
    header = ("against", "cell", "reference", "metric", "difference", "low", "high", "p_value", "p_holm")
    rows = (
        [
            against,
            test["cell"],
            test["reference"],
            results["metric"],
            test["difference"],
            *(test["ci"] or (None, None)),
            test["p_value"],
            test["p_holm"],
        ]
        for against in ("baseline", "best")
        for test in results[f"against_{against}"]
    )
    return csv_text(header, rows)


def _axes(cell: Json) -> list[str | None]:
    return [None if value is None else spelled(value) for value in cell["values"].values()]
