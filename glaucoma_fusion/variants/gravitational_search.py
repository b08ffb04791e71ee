"""Fractional gravitational search: a minimiser that needs no gradient."""

from collections.abc import Callable

import numpy as np

BETA = 0.6  # of the fractional memory
PATIENCE = 10  # steps in a row without a gain, after which an agent has stalled


def masses(costs: np.ndarray) -> np.ndarray:
    """They sum to one, and the worst agent has none, unless all are alike."""
    gains = costs.max() - costs
    return gains / gains.sum() if gains.any() else np.full(len(costs), 1 / len(costs))


def pulls(agents: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Each agent's acceleration at a gravity of 1. Its own mass cancels between force and inertia."""
    squares = np.einsum("ij,ij->i", agents, agents)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * agents @ agents.T, 0))
    shares = mass / (distances + 1e-9)
    np.fill_diagonal(shares, 0)
    return shares @ agents - shares.sum(axis=1, keepdims=True) * agents


def search(
    cost_of: Callable[[np.ndarray], np.ndarray],
    agents: np.ndarray,
    steps: int,
    generator: np.random.Generator,
    decay: float = 6,
) -> np.ndarray:
    """The best point that any agent visits. `agents` is (agents, dimensions), and `cost_of` gives a cost for each.

    Gravity falls to exp(-`decay`) of its first strength.
    """
    # A pull is at most 1 long, so gravity starts at the swarm's own radius.
    gravity = np.linalg.norm(agents - agents.mean(axis=0), axis=1).mean()
    velocity, before = np.zeros_like(agents), agents
    costs, stalled = cost_of(agents), np.zeros(len(agents), int)
    best, least = agents[costs.argmin()], costs.min()
    for step in range(steps):
        # As the search goes on, only ever fewer of the heaviest agents pull.
        mass = masses(costs)
        mass[np.argsort(costs)[max(round(len(agents) * (1 - step / steps)), 2) :]] = 0
        acceleration = gravity * np.exp(-decay * step / steps) * pulls(agents, mass / mass.sum())
        velocity = generator.random(agents.shape) * velocity + acceleration
        remembers = stalled >= PATIENCE
        moved = np.where(remembers[:, None], BETA * agents + BETA / 2 * before, agents + velocity)
        before, agents, earlier, costs = agents, moved, costs, cost_of(moved)
        stalled = np.where(remembers | (costs < earlier), 0, stalled + 1)
        if costs.min() < least:
            best, least = agents[costs.argmin()], costs.min()
    return best
