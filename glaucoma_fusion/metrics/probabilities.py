"""Arithmetic on class probabilities. NumPy only, since prediction imports it."""

import numpy as np

ABSTAINED = -1  # in place of a class index
TIE = 1e-12  # probabilities this close differ only by the order in which they were summed


def most_probable(probabilities: np.ndarray) -> np.ndarray:
    """The index of the highest value along the last axis; of equals the more severe; ABSTAINED for NaN."""
    top = probabilities >= probabilities.max(axis=-1, keepdims=True) - TIE
    return np.where(top, np.arange(probabilities.shape[-1]), ABSTAINED).max(axis=-1)


def disease_score(probabilities: np.ndarray) -> np.ndarray:
    return probabilities[:, 1:].sum(axis=1)


def softmax(logits: np.ndarray) -> np.ndarray:
    return normalise(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def normalise(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=-1, keepdims=True)
