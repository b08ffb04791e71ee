"""From a row per image to a row per patient, whose worst eye decides."""

import numpy as np

from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes


def worst_eyes(images: Outcomes) -> Outcomes:
    """Each patient's most severe label and prediction, and the probabilities of the image that scores as most severe.

    The label counts unanswered images too: disease in an eye that could not be read is still missed.
    """
    patients, patient_of = np.unique(images.patients, return_inverse=True)
    truth, prediction = np.zeros(len(patients), int), np.full(len(patients), ABSTAINED)
    np.maximum.at(truth, patient_of, images.truth)
    np.maximum.at(prediction, patient_of, images.prediction)
    severity = np.where(images.prediction == ABSTAINED, -1, images.ranking @ np.arange(images.ranking.shape[1]))
    worst = np.lexsort((severity, patient_of))[np.cumsum(np.bincount(patient_of)) - 1]
    return Outcomes(truth, prediction, images.probabilities[worst], patients, images.ranking[worst])
