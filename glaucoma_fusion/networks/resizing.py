"""Bringing a square crop to a network's input size."""

import cv2
import numpy as np


def resize(square: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA if len(square) > side else cv2.INTER_CUBIC)
