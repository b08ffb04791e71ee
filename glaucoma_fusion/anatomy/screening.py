"""The fundus detector under its first public name."""

from glaucoma_fusion.anatomy.fundus_detector import detect_fundus as screen

__all__ = ["screen"]
