"""What a CI service reads: JUnit XML and a Markdown summary."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

from glaucoma_fusion.metrics.requirements import RequirementCheck
from glaucoma_fusion.report import sentences, text_tables
from glaucoma_fusion.report.terminal import KEY_METRICS
from glaucoma_fusion.report.text_tables import Json, TextTable
from glaucoma_fusion.system.storage import write_text
from glaucoma_fusion.system.wording import printable

CI_FILES = ("junit.xml", "summary.md")


def write_ci_files(folder: Path, metrics: Json, checks: Sequence[RequirementCheck], notes: Sequence[str] = ()) -> None:
    """Write junit.xml and summary.md. `notes` are the caller's own; those of `metrics` are always shown."""
    write_text(folder / "junit.xml", junit_xml(checks))
    write_text(folder / "summary.md", markdown_summary(metrics, checks, notes))


def junit_xml(checks: Sequence[RequirementCheck]) -> str:
    """One test case per requirement."""
    totals = {"tests": str(len(checks)), "failures": str(sum(not check.passed for check in checks)), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="gfuse evaluate", skipped="0")
    suite.set("timestamp", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}")  # JUnit's schema allows no time zone
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="gfuse", name=printable(str(check.requirement)))
        outcome = printable(str(check))
        if not check.passed:
            ElementTree.SubElement(case, "failure", message=outcome).text = outcome
        ElementTree.SubElement(case, "system-out").text = outcome
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def markdown_summary(metrics: Json, checks: Sequence[RequirementCheck], notes: Sequence[str] = ()) -> str:
    blocks = [
        f"## gfuse evaluate: {sentences.gate([check.passed for check in checks])}",
        _text(sentences.scope(metrics)),
    ]
    if checks:
        blocks.append(_table(text_tables.checks_table([check.to_json() for check in checks])))
    blocks += [_table(text_tables.fusion_table(metrics, KEY_METRICS)), _table(text_tables.members_table(metrics))]
    if baseline := text_tables.baseline_table(metrics):
        blocks.append(_table(baseline))
    blocks += map(_text, sentences.comparisons(metrics))
    remarks = [*notes, *metrics["notes"], *sentences.undiagnosed(metrics)]
    if remarks:
        blocks.append("\n".join(f"- {_text(remark)}" for remark in remarks))
    return "\n\n".join(blocks) + "\n"


def _table(table: TextTable) -> str:
    rows = [[_text(title) for title in table.header], ["---"] + ["---:"] * (len(table.header) - 1)]
    for line in table.rows:
        texts = [_text(str(entry)) for entry in (line.name, *line.cells)]
        rows.append([f"**{text}**" for text in texts] if line.marked else texts)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    """Escape what could start markup. An underscore inside a word cannot, and stays readable."""
    return re.sub(r"[\\`*\[\]<|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text).replace("\n", " "))
