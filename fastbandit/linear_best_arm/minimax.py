"""The shares of the pulls that make the largest variance along some directions least.

Multiplicative updates are cheap, and soon show which arms and directions matter, but converge
slowly. An interior-point method then finishes on those alone. Neither is trusted: whatever they
propose is given two bounds, by Cauchy and Schwarz.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbandit_core.linear_best_arm.rounds import FLOOR, Rounds

if TYPE_CHECKING:
    from fastbandit._typing import Floats

MAX_ROUNDS = 20_000
NEWTON_STEPS = 40
FADED = 1e-3  # of an equal share: an arm or a direction with less is left out of the finish
STRICT: dict[str, Any] = {"all": "raise", "under": "ignore"}  # a finish that fails is dropped


class Solution(NamedTuple):
    """Shares of the pulls. Their largest variance is `value`; no shares get below `bound`."""

    weights: Floats
    value: float
    bound: float


def whitener(rows: Floats, weights: Floats) -> Floats:
    """The matrix that turns V(weights)^-1 into the plain inner product."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(rows.T * weights @ rows)).T)


def solve(rows: Floats, directions: Floats | None, tolerance: float) -> Solution:
    """The rows' columns are orthonormal. The directions are the rows themselves if None."""
    rounds, aims = Rounds(rows, directions), rows if directions is None else directions
    weights, stress = rounds.weights.array, rounds.stress.array
    each = (len(rows) + len(aims)) * (rows.shape[1] + 10) ** 2 / 2 + 3e3  # the cost of a round
    price = 4.0 if tolerance > 1e-4 else 1.0  # the updates alone often reach a loose tolerance
    stretch, credit = 1 + int(1e6 / each), 0.0
    for _ in range(MAX_ROUNDS // stretch):
        if rounds.play(stretch, tolerance):
            break
        # A finish is tried once the rounds have cost a fair part of it, and each time later.
        credit += stretch * each
        arms, live = weights > FADED / len(weights), stress > FADED / len(stress)
        if credit > price * (arms.sum() ** 2 * (arms.sum() + live.sum()) + 1e6):
            credit, price = 0, 2 * price
            with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(**STRICT):
                shares, loads = np.zeros(len(rows)), np.zeros(len(aims))
                shares[arms], loads[live] = _finish(
                    rows[arms], aims[live], weights[arms], stress[live], tolerance
                )
                if _proves(rounds, shares, loads, tolerance):
                    break
    return Solution(rounds.best, rounds.value, rounds.bound)


def _proves(rounds: Rounds, weights: Floats, stress: Floats, tolerance: float) -> bool:
    """Take in the bounds of a proposal, and leave the updates where they were."""
    before = rounds.weights.array.copy(), rounds.stress.array.copy()
    rounds.stress.set(stress)
    rounds.weights.set(weights)
    done = rounds.play(1, tolerance)
    rounds.stress.set(before[1])
    rounds.weights.set(before[0])
    return done


def _finish(
    rows: Floats, directions: Floats, weights: Floats, stress: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """Minimise the sum of the weights, given a precision of at least 1 along each direction.

    A precision is concave and grows in proportion to the weights, so the problem is nearly linear.
    """
    n, floor = len(rows), FLOOR * np.eye(rows.shape[1])
    weights, stress = (weights + 1 / n) / 2, (stress + 1 / len(stress)) / 2
    directions = directions / np.linalg.norm(directions @ whitener(rows, weights), axis=1).max()
    weights, prices = 1.5 * weights, np.ones(n)
    for _ in range(NEWTON_STEPS):
        root = np.linalg.inv(np.linalg.cholesky(rows.T * weights @ rows + floor)).T
        arms, aims = rows @ root, directions @ root
        precisions = 1 / np.einsum("ij,ij->i", aims, aims)
        links = (aims * precisions[:, None]) @ arms.T
        slopes = links * links
        if precisions.min() <= 1:  # the last step went too far, and scaling up mends that
            scale = (1 + 0.3 * (1 - precisions.min()) + 1e-14) / precisions.min()
            weights, precisions, arms = scale * weights, scale * precisions, arms / np.sqrt(scale)
        slack = precisions - 1
        gap = weights @ prices + slack @ stress
        if max(gap, (stress @ slopes).max() - 1) < tolerance / 4:
            break
        target = 0.15 * max(gap, abs(weights.sum() - stress @ precisions)) / (n + len(slack))
        system = 2 * (arms @ arms.T) * (links.T * stress @ links)
        system += slopes.T * (stress / slack - 2 * stress / precisions) @ slopes
        system.flat[:: n + 1] += prices / weights
        step = np.linalg.solve(system, target / weights + (target / slack) @ slopes - 1)
        rise = slopes @ step
        by_price = (target - prices * step) / weights - prices
        by_stress = (target - stress * rise) / slack - stress
        moves = np.concatenate(
            [step / weights, rise / slack, by_price / prices, by_stress / stress]
        )
        size = 0.95 / max(-moves.min(), 0.95)  # all four stay positive
        weights, prices = weights + size * step, prices + size * by_price
        stress = stress + size * by_stress
    return weights, stress
