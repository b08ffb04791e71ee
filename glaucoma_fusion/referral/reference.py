"""What an eye's numbers are held against. `builders/triage_reference.py` measures it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from glaucoma_fusion.system.storage import read_json

REFERENCE_FILE = Path(__file__).with_name("reference.json")


@dataclass(frozen=True)
class Reference:
    anatomy: str  # the digest of the anatomy model that was measured
    healthy_sources: list[str]
    healthy_eyes: int
    rim_percentiles: dict[str, list[float]]  # "5", "50" and "95", each in the 12 sectors of `rim_profile`
    healthy_with_thin_sector: float  # the share of those eyes that lie below the 5th percentile somewhere
    low_vessel_contrast: float  # their 10th percentile
    compared_sources: list[str]
    compared_eyes: int  # with experts' masks
    cdr_error: float  # the 95th percentile of the vertical CDR's distance from the experts'
    cdr_noise: float  # the 99th percentile of its change in a turned and darker copy, over both groups of eyes


@cache
def load_reference() -> Reference:
    return Reference(**read_json(REFERENCE_FILE))
