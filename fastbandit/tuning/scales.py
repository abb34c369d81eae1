"""The scale of the scores, and the model's own: length scales and variances."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fastbandit_core.tuning.process import log_marginal_likelihood

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats

# These were set on the development half of bench/tuning_suite.
KNEE = 3  # Scores more than this many median gaps below the best are compressed.
FARTHEST = 1000  # No gap counts as more than this many times the knee.
MOST_POINTS = 128  # A fit uses at most this many, since it takes cubic time.
STEPS = 10
# The logs of the scales have normal priors. These lengths are multiplied by sqrt(dimension).
LENGTH, CATEGORY_LENGTH = 0.3, 1.0
OWN_STD, SHARED_STD = 0.6, 0.7  # Each log length varies alone, and by a term common to all.
NOISE_PRIORS = {False: (-6, 3), True: (-2, 1.5)}  # Even without noise, roughness looks like it.


def warp(scores: Floats) -> Floats:
    """Return standardised scores, which ignore unit and offset. NaN counts as the worst.

    They are linear near the best, where the model must be exact, and logarithmic far below it,
    so that a disastrous trial does not flatten all the others.
    """
    gaps = np.nanmax(scores) / 2 - scores / 2
    failed = np.isnan(gaps)
    below = np.sort(gaps[gaps > 0])
    if len(below):
        median = float(below[(len(below) - 1) // 2])
        gaps[failed] = below[-1]
        warped = -np.log1p(np.minimum(gaps, FARTHEST * KNEE * median) / median / KNEE)
    else:
        warped = -failed.astype(float)
    warped -= warped.mean()
    return np.asarray(warped / (math.sqrt(warped @ warped / len(warped)) or 1))


def fit_scales(
    unordered: Flags, points: Floats, scores: Floats, noisy: bool, last: Floats | None
) -> Floats:
    """Maximise the posterior of the log scales by Rprop, which needs no line search."""
    dim, (noise, noise_std) = len(unordered), NOISE_PRIORS[noisy]
    kept = np.linspace(0, len(scores) - 1, min(len(scores), MOST_POINTS)).astype(int)
    points, scores = points[kept], scores[kept]
    lengths = np.log(np.where(unordered, CATEGORY_LENGTH, LENGTH) * math.sqrt(dim))
    centre = np.concatenate([lengths, [0, noise]])
    stds = np.array([OWN_STD] * dim + [1, noise_std])
    shared = SHARED_STD**2 / (OWN_STD**2 + dim * SHARED_STD**2)
    limits = 3.5 * np.maximum(stds, 1)

    offsets = np.zeros(dim + 2) if last is None else last - centre
    steps, before = np.full(dim + 2, 0.25), np.zeros(dim + 2)
    for _ in range(STEPS):
        penalty = offsets / stds**2
        penalty[:dim] -= shared * penalty[:dim].sum()
        gradient = log_marginal_likelihood(unordered, centre + offsets, points, scores)[1]
        signs = np.sign(gradient - penalty)
        steps *= np.where(signs * before < 0, 0.5, 1.2)
        offsets, before = np.minimum(np.maximum(offsets + steps * signs, -limits), limits), signs
    return np.asarray(centre + offsets)
