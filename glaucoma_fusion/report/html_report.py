"""report.html: one page that needs no network, made from a result folder's JSON files alone."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.metrics.plot_data import PLOT_DATA_FILE
from glaucoma_fusion.metrics.titles import HEADLINE, METRICS
from glaucoma_fusion.report import sentences, text_tables
from glaucoma_fusion.report.paper_tables import TABLE_FILES, table_texts
from glaucoma_fusion.report.templates import template
from glaucoma_fusion.report.text_tables import Json
from glaucoma_fusion.system.output import adding_to, update_files, written_by_gfuse
from glaucoma_fusion.system.progress import duration, note
from glaucoma_fusion.system.storage import read_json
from glaucoma_fusion.system.wording import counted

FUSE_FILE = "fuse.json"
ADAPTATION_FILE = "adaptation.json"
PAGE_FILE = "report.html"
FIGURES = ("confusion", "roc", "precision_recall", "calibration", "decision", "training")
FIGURE_FILES = {name: f"figures/{name}.svg" for name in FIGURES}
REPORT_FILES = (PAGE_FILE, *FIGURE_FILES.values(), *TABLE_FILES)
SIGNATURE = b"A gfuse report, for research use only."  # in page.html.j2
VOCABULARY = {
    "tables": text_tables,
    "sentences": sentences,
    "counted": counted,
    "duration": duration,
    "HEADLINE": HEADLINE,
    "METRICS": METRICS,
}


def write_report(folder: Path | str) -> Path:
    """Write report.html, figures/ and tables/ into the folder of a run, an evaluation or a fusion. Returns the page."""
    folder = Path(folder)
    with adding_to(folder):
        _save(folder, _draw(folder))
    return folder / PAGE_FILE


def _draw(folder: Path) -> dict[str, str]:
    """The text of the page, and of each figure and table, by file name."""
    from glaucoma_fusion.report.figures import draw_figures  # Matplotlib is slow to import

    for name in ("metrics.json", PLOT_DATA_FILE):
        if not (folder / name).is_file():
            raise GfuseError(f"{folder} has no {name}. Give a folder that train, adapt, evaluate or fuse has finished.")
    metrics, plot_data = read_json(folder / "metrics.json"), read_json(folder / PLOT_DATA_FILE)
    try:
        histories = _histories(folder, metrics)
        figures = draw_figures(metrics, plot_data, {name: history["folds"] for name, history in histories.items()})
        page = _render(folder, metrics, plot_data, histories, figures)
        return {PAGE_FILE: page, **{FIGURE_FILES[name]: svg for name, svg in figures.items()}, **table_texts(metrics)}
    except (AttributeError, LookupError, TypeError, ValueError, jinja2.UndefinedError) as error:
        raise GfuseError(f"a JSON file in {folder} is damaged, or from another version of gfuse: {error!r}") from error


def _save(folder: Path, drawn: Mapping[str, str]) -> None:
    """A figure or table that someone has edited, say for a journal, is kept."""
    texts = {file: drawn.get(file) for file in REPORT_FILES}
    earlier = (folder / PAGE_FILE).read_bytes() if (folder / PAGE_FILE).is_file() else b""

    def recognise(path: Path) -> bool:
        if path.name == PAGE_FILE:
            return SIGNATURE in earlier
        content = path.read_bytes()
        is_unchanged = content == drawn.get(path.relative_to(folder).as_posix(), "").encode()
        return is_unchanged or b'base64,%s"' % base64.b64encode(content) in earlier  # a page holds its figures

    is_ours = written_by_gfuse(folder, recognise)
    for file in (*FIGURE_FILES.values(), *TABLE_FILES):
        if (folder / file).exists() and not is_ours(folder / file):
            note(f"{folder / file} is not as gfuse wrote it, and is left alone. Remove it to have it written again.")
            del texts[file]
    update_files(folder, texts, recognise)


def _render(folder: Path, metrics: Json, plot_data: Json, histories: Mapping[str, Json], figures: Json) -> str:
    evaluation, fusion = read_optional(folder / "evaluation.json"), read_optional(folder / FUSE_FILE)
    trained = {} if fusion else read_optional(folder / "run.json")
    adaptation = read_optional(folder / ADAPTATION_FILE) or fusion.get("adaptation") or {}
    run = trained or evaluation.get("run") or fusion.get("run") or {}
    record = evaluation or adaptation or run
    return template("report/page.html.j2").render(
        VOCABULARY,
        kind=_kind(metrics, evaluation, run),
        sources=[source for source in record.get("data", {}).get("sources", ()) if source],
        metrics=metrics,
        plot_data=plot_data,
        run=run,
        evaluation=evaluation,
        adaptation=adaptation,
        checks=evaluation.get("requirements", ()),
        notes=_notes(metrics, run, record.get("notes", ())),
        audit=read_optional(folder / "audit.json") or fusion.get("audit") or {},
        seconds=(evaluation or trained).get("seconds"),
        histories=histories,
        figures={name: base64.b64encode(svg.encode()).decode() for name, svg in figures.items()},
    )


def _kind(metrics: Json, evaluation: Json, run: Json) -> str:
    if evaluation:
        return "Evaluation"
    if metrics["protocol"].get("adapted"):
        return "Adaptation"
    titles = {"folds": "Cross-validation", "published": "Published split", "sources": "Each source left out"}
    return titles.get(run.get("settings", {}).get("split"), f"Fusion of {counted(len(metrics['members']), 'model')}")


def _notes(metrics: Json, run: Json, notes: Sequence[str]) -> list[str]:
    left_out = [
        f"{name} was left out: {reason}"
        for name, reason in run.get("left_out", {}).items()
        if not any(name in note and reason in note for note in notes)
    ]
    return list(dict.fromkeys([*left_out, *notes, *sentences.undiagnosed(metrics), *metrics["notes"]]))


def _histories(folder: Path, metrics: Json) -> dict[str, Json]:
    found = {path.parent.name: path for path in folder.glob("members/*/history.json")}
    return {name: read_json(found[name]) for name in metrics["members"] if name in found}


def read_optional(path: Path) -> Json:
    return read_json(path) if path.is_file() else {}
