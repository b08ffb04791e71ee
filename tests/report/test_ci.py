import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from glaucoma_fusion.fusion.result_files import compute_results
from glaucoma_fusion.metrics.requirements import check_requirements, parse_requirements
from glaucoma_fusion.report.ci import markdown_summary, write_ci_files
from glaucoma_fusion.system.storage import read_json


def test_each_requirement_is_a_test_case_and_a_line_of_the_summary(run, tmp_path):
    metrics = read_json(run / "metrics.json")
    write_ci_files(tmp_path, metrics, check_requirements(parse_requirements(["auc>=0.5", "ece<0.001"]), metrics))
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    failed = {case.get("name"): case.find("failure") is not None for case in suite}
    assert failed == {"auc>=0.5": False, "ece<0.001": True, "coverage>=0.97": False}
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert summary.startswith("## gfuse evaluate: FAILED, 1 of 3 requirements missed")
    assert f"| auc>=0.5 | {metrics['fusion']['auc']:.6g} | met |" in summary


def test_names_stay_text_in_the_summary(make_members):
    member = make_members(20, ("normal", "<b>x</b>"))["alexnet"]
    summary = markdown_summary(compute_results({"a|[b](c) _d_\n# e": member}).metrics, ())
    html = MarkdownIt().enable("table").render(summary)
    assert "<td>a|[b](c) _d_ # e</td>" in html and "&lt;b&gt;x&lt;/b&gt;" in html
    assert "no requirements set" in html


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on the PATH")
def test_the_example_workflow_passes_actionlint():
    workflow = Path(__file__).parents[2] / "docs" / "examples" / "evaluate-on-gpu.yml"
    result = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
