"""`gfuse triage`: answer for each photograph, decide for each patient, and write the list and the page."""

from dataclasses import dataclass, replace
from pathlib import Path

from glaucoma_fusion.data.corrections import corrections_of
from glaucoma_fusion.data.data_source import Paths, as_sources
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.fusion.rules import check_operating_point
from glaucoma_fusion.inference.prediction import Answer, Predictor, device_for
from glaucoma_fusion.preprocessing.cases import Case
from glaucoma_fusion.referral.model_facts import describe_model
from glaucoma_fusion.referral.page_data import PAGE_FILE, write_page
from glaucoma_fusion.referral.patients import GUESSES, patients_of
from glaucoma_fusion.referral.photographs import Photograph, summarise
from glaucoma_fusion.referral.pictures import write_pictures
from glaucoma_fusion.referral.tables import Row, patient_rows, photograph_rows
from glaucoma_fusion.system.output import ResultLayout, replacing_result
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_text
from glaucoma_fusion.system.threads import in_threads
from glaucoma_fusion.system.wording import counted

PATIENTS_FILE, PHOTOGRAPHS_FILE = "patients.csv", "photographs.csv"
LAYOUT = ResultLayout("triage", (PAGE_FILE, PATIENTS_FILE, PHOTOGRAPHS_FILE))


@dataclass(frozen=True)
class ReferralList:
    page: Path
    patients: list[Row]  # the rows of patients.csv, the most urgent first
    photographs: list[Row]  # the rows of photographs.csv
    unreadable: int  # files


def triage(
    inputs: Paths,
    out: Path | str,
    run: Path | str | None = None,
    *,
    specificity: float | None = None,
    prevalence: float | None = None,
    device: str = "auto",
    ignore_masks: bool = False,
) -> ReferralList:
    """Decide for each patient in `inputs`, and write index.html, patients.csv and photographs.csv into `out`.

    A file that the page saved is given as `DataSource(path, corrections=FILE)`.
    """
    check_operating_point(specificity, prevalence)
    sources = as_sources(inputs)
    samples, corrections = list(map(_without_guessed_patient, load_inputs(sources))), corrections_of(sources)
    if ignore_masks:
        samples = [sample.without_masks() for sample in samples]
    device = device_for(run, len(samples), device)
    with replacing_result(Path(out), LAYOUT, [*map(Path, sources), *(each.path for each in samples), run]) as folder:
        predictor = Predictor(run, specificity=specificity, prevalence=prevalence, device=device, use_masks=True)
        classes = predictor.classes

        def keep(numbered: tuple[int, tuple[Case, Answer]]) -> Photograph:
            number, (case, answer) = numbered
            photograph = summarise(number, case, answer, classes[0])
            if case.photo:
                write_pictures(folder, photograph, case.photo)
            return photograph

        photographs = list(track(in_threads(keep, enumerate(predictor.answers(samples), 1)), "Grading", len(samples)))
        patients = patients_of(photographs, classes, corrections.decisions)
        tables = patient_rows(patients, classes), photograph_rows(patients, classes)
        for name, rows in zip((PATIENTS_FILE, PHOTOGRAPHS_FILE), tables, strict=True):
            write_text(folder / name, csv_text(rows[0], (row.values() for row in rows)))
        write_page(folder, patients, classes, describe_model(predictor, specificity), corrections)
    if alone := sum(patient.stands_alone for patient in patients):
        note(f"{counted(alone, 'photograph')} without a patient id: each stands alone. --name-pattern can find ids.")
    if unused := set(corrections.decisions) - {patient.overruling for patient in patients}:
        note(f"Passed over {counted(len(unused), 'overruled decision')} made on other photographs than these.")
    return ReferralList(Path(out, PAGE_FILE), *tables, sum(each.answer.failed for each in photographs))


def _without_guessed_patient(sample: Sample) -> Sample:
    """Where a table's patient cell is empty, a guess from the file's name could put a stranger's eye on a page."""
    is_guess = sample.patient_from in GUESSES and "patient" in dict(sample.written)
    return replace(sample, patient=None, patient_from=None) if is_guess else sample
