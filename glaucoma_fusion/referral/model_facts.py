"""What the page says about the model that answered."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.inference.decisions import assumption
from glaucoma_fusion.inference.prediction import Predictor
from glaucoma_fusion.members.clinical import ClinicalMember
from glaucoma_fusion.referral.reasons import disease_name
from glaucoma_fusion.referral.reference import load_reference
from glaucoma_fusion.runs.folder import FUSION_FILE, READY_RUN
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.storage import file_digest


@dataclass(frozen=True)
class ModelFacts:
    name: str  # with its version
    disease: str
    assumption: str  # behind the probabilities
    effect_of_correction: str  # on the probability
    fits_reference: bool  # whether the reference was measured with this run's anatomy model


def describe_model(predictor: Predictor, specificity: float | None) -> ModelFacts:
    run, disease = predictor.run, disease_name(predictor.classes)
    files = (*run.model_files(predictor.members), Path(FUSION_FILE))
    digest = key_of(run.record.anatomy.digest, [file_digest(run.folder / path) for path in files])
    title = "ready model" if run.folder == READY_RUN else f"run {run.folder.resolve().name}"
    target = Fuser.from_json(run.fusion).target_for(specificity)
    assumptions = [
        assumption(predictor.prevalence, disease),
        f"The threshold is set for {target} per eye." if target else "",
    ]
    return ModelFacts(
        f"{title} {digest[:8]}, gfuse {version('glaucoma-fusion')}",
        disease,
        " ".join(filter(None, assumptions)),
        _effect_of_correction([isinstance(member, ClinicalMember) for member in predictor.members.values()]),
        run.record.anatomy.digest == load_reference().anatomy,
    )


def _effect_of_correction(reads_outlines: list[bool]) -> str:
    if all(reads_outlines):
        return "The probability follows at the next run, since this model reads measurements of the outlines."
    if any(reads_outlines):
        return (
            "At the next run the probability follows only in part: one part of this model reads the outlines, "
            "but its networks read pixels. If you disagree with the decision, overrule it."
        )
    return (
        "This model reads pixels, so a corrected cup hardly changes the probability, and a corrected disc only moves "
        "the part that it reads. If you disagree with the decision, overrule it."
    )
