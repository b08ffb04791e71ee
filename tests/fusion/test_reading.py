import numpy as np
import pytest

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.metrics.predictions import Predictions, write_predictions

HEADER = "image,label,p_normal,p_glaucoma\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_predictions(tmp_path / "a.csv")

    return read


def test_a_written_file_reads_back_exactly(tmp_path):
    probabilities = np.array([[1 / 3, 2 / 3], [np.nan, np.nan], [1e-30, 1.0]])
    written = Predictions(
        ("normal", "=SUM(A1)"),
        ["=1+1.png", "眼, (é).png", "b/1.png"],
        ["normal", "=SUM(A1)", "normal"],
        probabilities,
        ["007", "7", "7"],
        [0, 1, 1],
    )
    write_predictions(tmp_path / "a.csv", written)
    lines = (tmp_path / "a.csv").read_text(encoding="utf-8").splitlines()
    assert lines[0] == "image,label,prediction,p_normal,p_=SUM(A1),group,fold"
    assert lines[1].startswith("'=1+1.png,normal,'=SUM(A1),")
    back, notes = read_predictions(tmp_path / "a.csv")
    assert np.array_equal(back.probabilities, probabilities, equal_nan=True) and not notes
    assert vars(back) | {"probabilities": None} == vars(written) | {"probabilities": None}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffResults\n\nImage;Label;P_normal;P_glaucoma\nx\\a;Normal ;0,75;0,25\n;;;\nb;GLAUCOMA;0,1;0,9\n",
        HEADER + "./x/a,normal,75%,25%\nb,glaucoma,10%,90%\n",
        HEADER + "x/a,normal,75,25\nb,glaucoma,10,90\n",
        HEADER + "x/a,0,0.75,0.25\nb,1,0.1,0.9\n",
        "filename,y_true,prob_glaucoma\nx/a,normal,0.25\nb,glaucoma,0.9\n",
    ],
)
def test_other_spellings_of_a_table_give_the_same_predictions(read, text):
    found, _ = read(text)
    assert (found.classes, found.images, found.labels) == (("normal", "glaucoma"), ["x/a", "b"], ["normal", "glaucoma"])
    assert found.probabilities == pytest.approx(np.array([[0.75, 0.25], [0.1, 0.9]]))


def test_rounded_probabilities_are_scaled_to_one(read):
    found, _ = read("image,label,p_normal,p_early,p_advanced\na,early,0.33,0.33,0.33\n")
    assert found.probabilities[0] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,normal,0.5,0.5\nb,normal,0.6,0.6\n", "line 3: p_normal is '0.6'.*sum to 1"),
        (HEADER + "a,normal,2.5,-1.5\n", "between 0 and 1"),
        (HEADER + "a,normal,1,\n", "all blank"),
        (HEADER + "a,normal,high,0\n", "not a number"),
        (HEADER + "1.png,normal,1,0\n1.png,glaucoma,0,1\n", "also on line 2.*folders"),
        (HEADER + "a,cataract,1,0\n", "'cataract' has no p_ column"),
        (HEADER + "a,normal,1,0\nb,,1,0\n", "line 3: label is blank"),
        (HEADER, "no rows"),
        ("image,label,prediction\na,normal,normal\n", "column of probabilities per class"),
        ("image,label,p_normal,p_cataract,p_glaucoma\na,0,1,0,0\nb,1,0,1,0\n", "'0' has no p_ column"),
        ("image,label,prediction,p_0,p_1\na,normal,normal,0.1,0.9\n", "wrong classes"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(GfuseError, match=message):
        read(text)


def test_a_prediction_against_the_probabilities_is_reported(read):
    _, notes = read("image,label,prediction,p_normal,p_glaucoma\na,normal,glaucoma,.6,.4\nb,normal,normal,.5,.5\n")
    assert "in 1 row the prediction is not the most probable" in notes[0]
