import numpy as np
import pytest
from scipy.optimize import approx_fprime, rosen

from glaucoma_fusion.recipes.jobs import Job
from glaucoma_fusion.recipes.training_data import Targets
from glaucoma_fusion.variants import gravitational_search as gravity
from glaucoma_fusion.variants.belief_network import Belief
from glaucoma_fusion.variants.belief_training import Objective, fit_belief
from glaucoma_fusion.variants.boltzmann import fit_machine

# No minimum lies at the origin, toward which the fractional memory draws an agent.
CENTRE = np.array([1.5, -2, 0.5, 3, -1, 2, -0.5, 1, -3, 2.5])


def ackley(points):
    x = points - CENTRE[:2]
    return -20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1))) - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("cost", "minimum", "tolerance"),
    [
        (lambda points: ((points - CENTRE) ** 2).sum(axis=1), CENTRE, 0.05),
        (ackley, CENTRE[:2], 0.01),
        (lambda points: rosen(points.T), np.ones(2), 0.1),
    ],
    ids=["sphere", "ackley", "rosenbrock"],
)
def test_search_finds_a_known_minimum(cost, minimum, tolerance, seed):
    generator = np.random.default_rng(seed)
    found = gravity.search(cost, generator.uniform(-5, 5, (40, len(minimum))), 300, generator)
    np.testing.assert_allclose(found, minimum, atol=tolerance)


def test_masses_and_pulls_follow_the_published_formulas():
    mass = gravity.masses(np.array([1.0, 2, 5]))
    np.testing.assert_allclose(mass, [4 / 7, 3 / 7, 0])
    pulls = gravity.pulls(np.array([[0.0, 0], [3, 4], [3, 0]]), mass)
    np.testing.assert_allclose(pulls * 7, [[1.8, 2.4], [-2.4, -3.2], [-4, 3]], atol=1e-6)


def test_a_stalled_agent_moves_by_its_fractional_memory():
    visited = []
    flat = lambda points: visited.append(points) or np.zeros(len(points))  # noqa: E731
    gravity.search(flat, np.array([[1.0], [4.0]]), gravity.PATIENCE + 1, np.random.default_rng(0))
    *_, before, now, then = visited
    np.testing.assert_allclose(then, gravity.BETA * now + gravity.BETA * before / 2)


@pytest.mark.parametrize("gaussian", [False, True])
def test_a_machine_learns_to_restore_its_patterns_from_noisy_copies(gaussian):
    generator = np.random.default_rng(0)
    patterns = generator.integers(2, size=(4, 20))[generator.integers(4, size=300)]
    if gaussian:
        patterns = 2 * patterns - 1
        noisy = patterns + generator.normal(0, 0.7, patterns.shape)
    else:
        noisy = patterns ^ (generator.random(patterns.shape) < 0.1)
    machine = fit_machine(noisy[:200].astype(float), 8, gaussian, generator)
    restored = machine.visible(machine.hidden(noisy[200:]))
    assert np.mean((restored - patterns[200:]) ** 2) < np.mean((noisy - patterns) ** 2) / 2


def test_back_propagation_equals_finite_differences_and_agents_are_costed_one_by_one():
    generator = np.random.default_rng(0)
    start = [(generator.normal(size=(a, b)), generator.normal(size=(1, b))) for a, b in ((5, 4), (4, 4), (4, 3))]
    objective = Objective(start, generator.normal(size=(9, 5)), generator.random((9, 3)))
    agents = generator.normal(size=(2, objective.size))
    np.testing.assert_allclose(objective.gradient(agents[0]), approx_fprime(agents[0], objective.cost), atol=1e-4)
    np.testing.assert_allclose(objective.cost(agents), [objective.cost(agent) for agent in agents])


@pytest.mark.parametrize("search", ["gravity", "backprop"])
def test_it_learns_what_no_line_can_in_spite_of_missing_and_constant_features(search):
    points = np.random.default_rng(0).normal(size=(300, 2))
    labels = (np.abs(points[:, 0]) > 0.7).astype(int)
    measurements = np.column_stack([points[:, [0] * 6], points[:, 1], np.full(300, np.nan), np.ones(300)])
    targets = Targets(2, labels[:200], np.zeros(200, int))
    belief, head = fit_belief(measurements[:200], targets, search, Job("dbn", 0, None, None, 0).generator())
    assert np.mean(head.logits(belief.features(measurements[200:])).argmax(axis=1) == labels[200:]) > 0.85
    belief = Belief.from_tensors(belief.tensors())
    np.testing.assert_array_equal(*belief.features(np.array([[*[1] * 7, np.nan, 1], [*[1] * 7, 60, 0]])))
