"""How often the paired intervals hold the true difference, and how often the tests find one where there is none.

`python tests/metrics/simulate_comparisons.py` prints the figures of docs/metrics.md.
"""

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from glaucoma_fusion.metrics.comparison import SIGNIFICANCE, paired_differences
from glaucoma_fusion.metrics.scores import Outcomes

METRICS = ("accuracy", "sensitivity", "specificity", "auc", "balanced_accuracy")
DISEASED = 0.3


def models(random, patients, *skills):
    """A model per skill, on two eyes a patient. Scores are N(±skill / 2, 1), and a patient's two eyes are alike."""
    patient = np.repeat(np.arange(patients), 2)
    truth = (random.random(patients) < DISEASED).astype(int)[patient]
    common = random.normal(size=patients)[patient]
    for skill in skills:
        own, eye = random.normal(size=patients)[patient], random.normal(size=2 * patients)
        scores = skill * (truth - 0.5) + np.sqrt(0.5) * common + np.sqrt(0.4) * own + np.sqrt(0.1) * eye
        yield Outcomes(truth, (scores > 0).astype(int), expit(np.column_stack([-scores, scores])), patient)


def true_score(metric, skill):
    return norm.cdf(skill / np.sqrt(2) if metric == "auc" else skill / 2)


def simulate(patients, skills, trials, seed=0):
    """By metric: the share of intervals that hold the truth, and of tests that reject."""
    random = np.random.default_rng(seed)
    found = [paired_differences(*models(random, patients, *skills), METRICS) for _ in range(trials)]
    rates = {}
    for metric in METRICS:
        true, tests = true_score(metric, skills[0]) - true_score(metric, skills[1]), [each[metric] for each in found]
        covered = np.mean([test.ci[0] <= true <= test.ci[1] for test in tests if test.ci])
        rates[metric] = covered, np.mean([test.p_value is not None and test.p_value < SIGNIFICANCE for test in tests])
    return rates


if __name__ == "__main__":
    for patients in (30, 200):
        for skills in ((2, 2), (2.5, 1.8)):
            for metric, (covered, rejected) in simulate(patients, skills, 1000).items():
                print(
                    f"{patients} patients, skills {skills}, {metric}: covered {covered:.1%}, rejected {rejected:.1%}",
                    flush=True,
                )
