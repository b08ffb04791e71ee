"""Builds the ready model: `python -m glaucoma_fusion.builders.ready_model DATA --work DIR --out DIR`.

Its one member is the shipped fundus network, which learned from all seven sets. Its calibration and its scores come
from three networks of the same recipe, each of which left some sets out.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from glaucoma_fusion.anatomy.fundus_model import LOGIT, SOFT_CDR
from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, FUNDUS, pin_of
from glaucoma_fusion.audit.seen_eyes import SeenEyes
from glaucoma_fusion.builders.anatomy_training import train_anatomy
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.data.vocabulary import is_glaucoma
from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.ensemble.settings import Settings
from glaucoma_fusion.fusion.result_files import write_results
from glaucoma_fusion.members.interface import MemberSpec
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.linear_head import LinearHead, mean_deviation
from glaucoma_fusion.networks.weights import write_tensors
from glaucoma_fusion.preprocessing.training_images import preprocess_all
from glaucoma_fusion.preprocessing.views import Findings, Framing
from glaucoma_fusion.recipes.head_fitting import OOD_MARGIN
from glaucoma_fusion.runs.folder import MODEL_FILE, member_folder, write_record
from glaucoma_fusion.runs.record import DataSummary, RunRecord
from glaucoma_fusion.runs.seen import SEEN_FILE
from glaucoma_fusion.runs.sharing import share
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.devices import backend_name
from glaucoma_fusion.training.planning.description import library_versions

ROTATIONS = (("refuge", "harvard"), ("origa", "acrima"), ("odir", "drishti", "hrf"))  # the sets that each leaves out
SETS = sorted(name for rotation in ROTATIONS for name in rotation)
CLASSES = ("normal", "glaucoma")
OTHER_DISEASES = ("cataract", "diabetic_retinopathy")
READ = [LOGIT, SOFT_CDR]  # the logit levels off in clear cases, which the CDR still ranks
EVERY = 8  # one photograph in so many gives the spread of the shipped network's features
METHOD = (
    "The model was a DINOv2-S network that learned disc and cup outlines and diagnoses together from seven public "
    "sets. A logistic regression on its logit and its cup-to-disc ratio was fitted on what networks of the same "
    "recipe answered for sets that they had left out."
)


def _findings(samples: Sequence[Sample], anatomy: Path) -> list[Findings]:
    return [record.findings for record in preprocess_all(samples, Framing(anatomy=anatomy), ())]


def _has_answer(findings: Findings) -> bool:
    return Framing().refusal(findings, "nerve") is None


def _read_features(findings: Findings) -> np.ndarray:
    features = findings.fundus_features
    return features[READ] if features is not None and _has_answer(findings) else np.full(len(READ), np.nan)


def _calibration(read: np.ndarray, truth: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes and the intercept, with each class of each set weighing the same."""
    cells = 2 * sources + truth
    model = LogisticRegression(C=np.inf, tol=1e-8).fit(read, truth, 1 / np.bincount(cells)[cells])
    return model.coef_[0], float(model.intercept_[0])


def _head(features: np.ndarray, slopes: np.ndarray, intercept: float) -> LinearHead:
    """It reads the logit and the CDR. The other features serve to notice a photograph unlike the training images."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    halves = np.array([-0.5, 0.5])
    kernel = np.zeros((2, len(mean)))
    kernel[:, READ] = np.outer(halves, slopes * deviation[READ])
    threshold = OOD_MARGIN * float(np.percentile(mean_deviation((features - mean) / deviation), 99))
    return LinearHead(mean, deviation**2, kernel, halves * (intercept + slopes @ mean[READ]), threshold)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", required=True, type=click.Path(path_type=Path), help="For the three networks. It resumes.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder for the run.")
def main(data: Path, work: Path, out: Path) -> None:
    """DATA holds the seven sets, each in a folder of its name. Prints the scores on each set that was left out."""
    samples: list[Sample] = []
    findings: list[Findings] = []
    rotation_of: list[int] = []
    for number, left_out in enumerate(ROTATIONS):
        folder = work / f"without-{'-'.join(left_out)}"
        if not (folder / f"{FUNDUS}.onnx").is_file():
            train_anatomy([data / name for name in SETS if name not in left_out], folder, name=FUNDUS, hold_out="test")
        own = load_data([data / name for name in left_out])[0]
        samples += own
        findings += _findings(own, folder)
        rotation_of += [number] * len(own)
    read = np.array(list(map(_read_features, findings)))
    cdr = np.array([each.measurements["cdr_vertical"] for each in findings], float)
    truth = np.array([is_glaucoma(str(sample.label)) for sample in samples], int)
    sources, rotations = np.array([SETS.index(sample.source) for sample in samples]), np.array(rotation_of)
    answered, calibrated = np.isfinite(read[:, 0]), np.empty(len(samples))
    for number in range(len(ROTATIONS)):  # no set is scored under a calibration that it helped to fit
        others = answered & (rotations != number)
        slopes, intercept = _calibration(read[others], truth[others], sources[others])
        calibrated[rotations == number] = read[rotations == number] @ slopes + intercept

    click.echo(f"{'left out':10}{'answered':>10}{'AUC':>8}{'CDR alone':>11}{'sensitivity':>13}{'specificity':>13}")
    for number, name in enumerate(SETS):
        rows = answered & (sources == number)
        ill, referred = truth[rows] == 1, calibrated[rows] > 0
        aucs = roc_auc_score(ill, calibrated[rows]), roc_auc_score(ill, cdr[rows])
        shares = referred[ill].mean(), 1 - referred[~ill].mean()
        click.echo("{:10}{:10,}{:8.3f}{:11.3f}{:13.3f}{:13.3f}".format(name, rows.sum(), *aucs, *shares))

    images = [sample.image for sample in samples]
    predictions = Predictions(
        CLASSES,
        images,
        [CLASSES[label] for label in truth],
        softmax(np.column_stack([np.zeros(len(samples)), calibrated])),
        [sample.patient or sample.image for sample in samples],
        sources.tolist(),
    )
    shipped = _findings(samples[::EVERY], DEFAULT_FOLDER)
    features = np.array([each.fundus_features for each in shipped if _has_answer(each)])
    head = _head(features, *_calibration(read[answered], truth[answered], sources[answered]))
    record = RunRecord(
        CLASSES,
        Settings(task="binary", as_healthy=OTHER_DISEASES, models=(FUNDUS,), split="sources", rule="mean"),
        Framing(),
        pin_of(DEFAULT_FOLDER),
        {FUNDUS: MemberSpec(FUNDUS, ENTRIES[FUNDUS], "nerve")},
        DataSummary(key_of(images, truth.tolist()), "", SETS, len(samples), grey=0),
        METHOD,
        library_versions(),
        backend_name(),
        "cpu",
        complete=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        run, ratios = Path(scratch), dict(zip(images, cdr.tolist(), strict=True))
        write_results(run, {FUNDUS: predictions}, rule="mean", details=samples, pictures=False, cdr=ratios)
        write_tensors(member_folder(run, FUNDUS) / MODEL_FILE, head.tensors())
        SeenEyes((), ()).save(run / SEEN_FILE)  # the anatomy model remembers them
        write_record(run, record)
        share(run, out)


if __name__ == "__main__":
    main()
