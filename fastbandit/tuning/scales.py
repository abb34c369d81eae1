"""The scale of the scores, and the model's own: lengths, height and noise."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fastbandit_core.tuning.process import evidence

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats

# These were set on the development half of bench/tuning_suite.
KNEE = 3  # in median shortfalls: beyond it, scores are compressed
FARTHEST = 1000  # in knees
MOST_POINTS = 128  # in a fit, which takes their cube
STEPS = 10
# Normal priors on the logs. Lengths are times the root of the dimension.
LENGTH, CATEGORY_LENGTH = 0.3, 1.0
OWN_SPREAD, SHARED_SPREAD = 0.6, 0.7  # one length's own, and that of a factor common to all
NOISE_PRIORS = {False: (-6, 3), True: (-2, 1.5)}  # roughness passes for noise, even without any


def warp(scores: Floats) -> Floats:
    """Standard scores that ignore unit and offset. NaN counts as the worst.

    They are linear near the best, where the model must be exact, and logarithmic far below it,
    so that a disastrous trial does not flatten all the others.
    """
    shortfalls = np.nanmax(scores) / 2 - scores / 2
    failed = np.isnan(shortfalls)
    below = np.sort(shortfalls[shortfalls > 0])
    if len(below):
        median = float(below[(len(below) - 1) // 2])
        shortfalls[failed] = below[-1]
        warped = -np.log1p(np.minimum(shortfalls, FARTHEST * KNEE * median) / median / KNEE)
    else:
        warped = -failed.astype(float)
    warped -= warped.mean()
    return np.asarray(warped / (math.sqrt(warped @ warped / len(warped)) or 1))


def fit_scales(
    unordered: Flags, points: Floats, scores: Floats, noisy: bool, last: Floats | None
) -> Floats:
    """Climb the posterior of the log scales by Rprop, which needs no line search."""
    dim, (noise, noise_spread) = len(unordered), NOISE_PRIORS[noisy]
    kept = np.linspace(0, len(scores) - 1, min(len(scores), MOST_POINTS)).astype(int)
    points, scores = points[kept], scores[kept]
    lengths = np.log(np.where(unordered, CATEGORY_LENGTH, LENGTH) * math.sqrt(dim))
    centre = np.concatenate([lengths, [0, noise]])
    spread = np.array([OWN_SPREAD] * dim + [1, noise_spread])
    shared = SHARED_SPREAD**2 / (OWN_SPREAD**2 + dim * SHARED_SPREAD**2)
    reach = 3.5 * np.maximum(spread, 1)

    offsets = np.zeros(dim + 2) if last is None else last - centre
    steps, before = np.full(dim + 2, 0.25), np.zeros(dim + 2)
    for _ in range(STEPS):
        pull = offsets / spread**2
        pull[:dim] -= shared * pull[:dim].sum()
        way = np.sign(evidence(unordered, centre + offsets, points, scores)[1] - pull)
        steps *= np.where(way * before < 0, 0.5, 1.2)
        offsets, before = np.minimum(np.maximum(offsets + steps * way, -reach), reach), way
    return np.asarray(centre + offsets)
