import shutil
import subprocess

import pandas as pd
import pytest

from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.report.paper_tables import as_csv, as_latex, escape
from glaucoma_fusion.report.text_tables import TextRow, TextTable, count_cell
from glaucoma_fusion.system.storage import read_json

NAMES = ("[1] a_b & 5% #1 $x$", r"*\input{none}}", "~^<>|!`", "a\n\nb\x07", "=SUM(A1)", "Müller")
AWKWARD = TextTable(["[a]", "b&c"], [TextRow(name, [count_cell(1)]) for name in NAMES])


def test_the_csv_files_hold_the_numbers_of_the_metrics(run):
    metrics = read_json(run / "metrics.json")
    for name, summary in (("members", metrics["fusion"]), ("patients", metrics["by_patient"]["fusion"])):
        row = pd.read_csv(run / f"tables/{name}.csv", index_col=0).loc["fusion (mean)"]
        assert list(row[["AUC", "AUC low", "AUC high"]]) == pytest.approx([summary["auc"], *summary["ci"]["auc"]])
    assert pd.read_csv(run / "tables/confusion.csv", index_col=0).values.tolist() == metrics["fusion"]["confusion"]


def test_names_stay_text():
    assert escape(r"[a_b] 5% \x{} 1--2 3–4") == r"{[}a\_b{]} 5\% \textbackslash{}x\{\} 1-{}-2 3--4"
    assert "'=SUM(A1),1" in as_csv(AWKWARD)


def test_an_edited_table_is_kept(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "tables/members.tex").write_text("edited")
    write_report(copy)
    assert (copy / "tables/members.tex").read_text() == "edited"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_latex_compiles_every_table(run, tmp_path):
    body = "\n".join([as_latex(AWKWARD), *(path.read_text("utf-8") for path in run.glob("tables/*.tex"))])
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", "utf-8")
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-2000:]
