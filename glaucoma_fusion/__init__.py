"""Cross-validated, fused and explained glaucoma classifiers from fundus photographs.

Each name is imported when it is first used, so that importing the package loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glaucoma_fusion.adaptation.adapting import adapt as adapt
    from glaucoma_fusion.audit.checking import check_data as check_data
    from glaucoma_fusion.builders.anatomy_training import train_anatomy as train_anatomy
    from glaucoma_fusion.builders.distillation import distil as distil
    from glaucoma_fusion.data.data_source import DataSource as DataSource
    from glaucoma_fusion.data.download import get_data as get_data
    from glaucoma_fusion.data.manifests import list_sets as list_sets
    from glaucoma_fusion.data.phantom import write_phantoms as write_phantoms
    from glaucoma_fusion.data.sources import load_data as load_data
    from glaucoma_fusion.ensemble.catalogue import list_models as list_models
    from glaucoma_fusion.ensemble.settings import Settings as Settings
    from glaucoma_fusion.errors import GfuseError as GfuseError
    from glaucoma_fusion.errors import UsageError as UsageError
    from glaucoma_fusion.evaluation.anatomy_scores import score_anatomy as score_anatomy
    from glaucoma_fusion.evaluation.comparing import compare as compare
    from glaucoma_fusion.evaluation.evaluating import evaluate as evaluate
    from glaucoma_fusion.explain.explaining import explain_images as explain_images
    from glaucoma_fusion.explain.faithfulness import check_explanations as check_explanations
    from glaucoma_fusion.fusion.fusing import fuse as fuse
    from glaucoma_fusion.inference.exporting import export as export
    from glaucoma_fusion.inference.measuring import measure as measure
    from glaucoma_fusion.inference.prediction import Predictor as Predictor
    from glaucoma_fusion.inference.prediction import predict as predict
    from glaucoma_fusion.inference.prediction import predict_each as predict_each
    from glaucoma_fusion.referral.triaging import triage as triage
    from glaucoma_fusion.report.html_report import write_report as write_report
    from glaucoma_fusion.runs.sharing import share as share
    from glaucoma_fusion.study.running import estimate_study as estimate_study
    from glaucoma_fusion.study.running import run_study as run_study
    from glaucoma_fusion.system.cache import clear_cache as clear_cache
    from glaucoma_fusion.training.feature_export import features as features
    from glaucoma_fusion.training.train_run import estimate_paper as estimate_paper
    from glaucoma_fusion.training.train_run import train as train

_MODULES = {
    "DataSource": "data.data_source",
    "GfuseError": "errors",
    "Predictor": "inference.prediction",
    "Settings": "ensemble.settings",
    "UsageError": "errors",
    "adapt": "adaptation.adapting",
    "check_data": "audit.checking",
    "check_explanations": "explain.faithfulness",
    "clear_cache": "system.cache",
    "compare": "evaluation.comparing",
    "distil": "builders.distillation",
    "estimate_paper": "training.train_run",
    "estimate_study": "study.running",
    "evaluate": "evaluation.evaluating",
    "explain_images": "explain.explaining",
    "export": "inference.exporting",
    "features": "training.feature_export",
    "fuse": "fusion.fusing",
    "get_data": "data.download",
    "list_models": "ensemble.catalogue",
    "list_sets": "data.manifests",
    "load_data": "data.sources",
    "measure": "inference.measuring",
    "predict": "inference.prediction",
    "predict_each": "inference.prediction",
    "run_study": "study.running",
    "score_anatomy": "evaluation.anatomy_scores",
    "share": "runs.sharing",
    "train": "training.train_run",
    "train_anatomy": "builders.anatomy_training",
    "triage": "referral.triaging",
    "write_phantoms": "data.phantom",
    "write_report": "report.html_report",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
