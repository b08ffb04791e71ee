"""Maps read from a network's layers: Grad-CAM and activations. A member without layers adds nothing to them."""

import cv2
import numpy as np

from glaucoma_fusion.explain.target import ExplanationTarget
from glaucoma_fusion.members.network_maps import without_edge_effect

SMOOTHING = 0.03  # of the crop's side; single cells of the shallow maps are mostly noise
FINE_FROM = 16  # cells across; a lone peak in such a map is an artefact, like those that DINOv2 leaves on blank retina


def gradcam(target: ExplanationTarget) -> np.ndarray:
    """In logits per pixel. Negative values stay: evidence against the class at one depth offsets that at another."""
    side = len(target.crop)
    cams = (cam for network in target.networks for cam in network.gradcam(target.crop, target.contrast))
    heat = sum((_enlarged(cam, side) * cam.size / side**2 for cam in cams), np.zeros((side, side)))
    return heat / len(target.networks)


def activations(target: ExplanationTarget) -> np.ndarray:
    """How far the layers' response at each place lies from their median response. It is the same for every class."""
    sizes = []
    for network in target.networks:
        for maps in network.layer_maps(target.crop):
            size = without_edge_effect(np.linalg.norm(maps - np.median(maps, axis=(0, 1)), axis=2))
            if len(size) >= FINE_FROM:
                size = cv2.medianBlur(size, 3)
            sizes.append(_enlarged(size / (size.mean() or 1), len(target.crop)))
    heat = np.mean(sizes, axis=0) if sizes else np.zeros(target.crop.shape[:2])
    return heat - np.median(heat)


def _enlarged(cells: np.ndarray, side: int) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(cells, (side, side), interpolation=cv2.INTER_LINEAR), (0, 0), SMOOTHING * side)
