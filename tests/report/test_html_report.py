import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from glaucoma_fusion.cli import main
from glaucoma_fusion.fusion.result_files import write_results
from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.system.storage import read_json, write_json

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PROBE = """<iframe src="report.html" style="width: 1000px"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, root = page.documentElement;
  document.querySelector("pre").textContent = JSON.stringify({
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    fetched: frames[0].performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: root.scrollWidth - root.clientWidth,
    cut: [...page.querySelectorAll(".scroll")].filter(box => box.scrollWidth > box.clientWidth).length,
  });
};
</script>"""


def text_of(folder):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", source_of(folder), flags=re.DOTALL))


def source_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_verdict_and_the_notes_come_first(run):
    text, fusion = text_of(run), read_json(run / "metrics.json")["fusion"]
    verdict = text[: text.index("Members against the fusion")]
    for expected in (f"{fusion['accuracy']:.1%}", f"{fusion['auc']:.3f}", "vgg19 was left out: no weights"):
        assert expected in verdict
    assert "A note on <b>x</b>." in verdict and "Size gives the label away." in verdict
    assert text.lower().count("for research use") == 1


def test_the_methods_name_the_data_the_split_and_the_fusion(run):
    methods = text_of(run).split("Methods")[-1]
    for expected in (
        "120 fundus photographs (60 normal, 60 glaucoma) from north and south",
        "5-fold cross-validation (seed 3), split by patient.",
        "Each network was frozen.",
        "fused by the mean of their probabilities",
        "1,000 bootstrap resamples",
        "keras 3.16",
    ):
        assert expected in methods


def test_the_worst_error_is_the_most_confident_one(run):
    rows = pd.read_csv(run / "predictions.csv").query("label != prediction")
    worst = rows.image[rows.p_normal.where(rows.label == "normal", rows.p_glaucoma).idxmin()]
    assert re.search(r'data:image/jpeg[^"]+" alt="([^"]+)"', source_of(run))[1] == worst


def test_a_moved_run_gives_the_same_report_without_its_photographs(run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved", ignore=shutil.ignore_patterns("report.html", "figures"))
    assert CliRunner().invoke(main, ["report", str(moved)]).stdout.strip() == str(moved / "report.html")
    assert source_of(moved) == source_of(run)
    figures = sorted((moved / "figures").iterdir())
    assert [path.stem for path in figures] == [
        "calibration",
        "confusion",
        "decision",
        "precision_recall",
        "roc",
        "training",
    ]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in figures)


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_page_and_its_figures(make_members, tmp_path):
    classes = ("正常", "<b>x</b>", "$\\frac$\x07")
    members = make_members(30, classes)
    write_results(tmp_path, {"<script>alert(1)</script>": members["alexnet"], "_b": members["resnet50"]})
    write_report(tmp_path)
    assert "<script" not in source_of(tmp_path) and "<b>x</b>" not in source_of(tmp_path)
    assert "<b>x</b>" in text_of(tmp_path)
    assert {"正常", "<b>x</b>"} <= set(ElementTree.parse(tmp_path / "figures/confusion.svg").getroot().itertext())


def test_an_evaluation_of_one_class_shows_its_gate_and_what_is_undefined(run, make_members, tmp_path):
    members = make_members(10, truth=np.zeros(10, dtype=int), folds=[0] * 10)
    write_results(tmp_path, members, fuser=Fuser.from_json(read_json(run / "fusion.json")))
    checks = [{"requirement": "auc>=0.9", "value": None, "passed": False}]
    record = {"run": read_json(run / "run.json"), "seen_in_training": 4, "seconds": 2.0, "requirements": checks}
    write_json(tmp_path / "evaluation.json", record)
    write_report(tmp_path)
    for expected in ("FAILED, 1 of 1", "undefined on this data", "No image is of the class glaucoma", "left out 4"):
        assert expected in text_of(tmp_path)
    assert not (tmp_path / "figures" / "roc.svg").exists()


def test_a_result_without_any_diagnosis_still_has_a_report(make_members, tmp_path):
    members = make_members(10)
    for member in members.values():
        member.probabilities[:] = np.nan
    write_results(tmp_path, members)
    write_report(tmp_path)
    assert "No diagnosis for 10 images" in text_of(tmp_path)


@pytest.mark.parametrize("content", [None, "{", "[]", '{"classes": []}'])
def test_a_damaged_folder_gives_a_message_and_keeps_its_report(run, tmp_path, content):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "metrics.json").unlink()
    if content:
        (copy / "metrics.json").write_text(content)
    result = CliRunner().invoke(main, ["report", str(copy)], catch_exceptions=False)
    assert result.exit_code == 1 and ("damaged" if content else "no metrics.json") in result.stderr
    assert source_of(copy) == source_of(run)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_chromium_draws_every_picture_fetches_nothing_and_prints(run, tmp_path):
    shutil.copy(run / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    command = [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    command += ["--disable-background-networking", "--disable-component-update", f"--user-data-dir={tmp_path / 'user'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)

    def browse(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True, timeout=180).stdout

    dom = browse("--allow-file-access-from-files", "--dump-dom", (tmp_path / "probe.html").as_uri())
    found = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    pictures = 6 + len(read_json(run / "exhibits.json")["errors"])
    assert found == {"drawn": [True] * pictures, "fetched": [], "overflow": 0, "cut": 0}
    browse(f"--print-to-pdf={tmp_path / 'report.pdf'}", (tmp_path / "report.html").as_uri())
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 10
