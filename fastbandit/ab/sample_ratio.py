"""The check that units arrive in the planned shares. docs/ab-tests.md has its proof."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers

FALSE_ALARMS = 0.001  # This is the probability of ever raising one, over all pairs and looks.
LARGE = 100  # From this count up, one look uses the chi-squared test, which has more power.
TILTS = np.outer([1, -1], 2.0 ** -np.arange(9)).ravel()  # These are shifts in the log odds.


def first_alarms(counts: Integers, shares: Floats, one_look: bool = False) -> Integers:
    """For each pair of arms, the first period that shows a mismatch, or the number of periods."""
    n_periods, n_arms = counts.shape
    alarms = np.full((n_arms, n_arms), n_periods)
    if one_look and n_periods and (expected := counts.sum() * shares[0]).min() >= LARGE:
        from scipy.special import chdtri

        excess = (counts[0] - expected) / np.sqrt(expected)
        if excess @ excess >= chdtri(n_arms - 1, FALSE_ALARMS):
            alarms[excess.argmax(), excess.argmin()] = alarms[excess.argmin(), excess.argmax()] = 0
        return alarms
    level = np.log(len(TILTS) * n_arms * (n_arms - 1) / 2 / FALSE_ALARMS)
    for pair in combinations(range(n_arms), 2):
        own, planned = counts[:, pair], shares[:, pair]
        share = planned[:, :1] / np.maximum(planned.sum(axis=1, keepdims=True), 1e-300)
        logs = own[:, :1] * TILTS - own.sum(axis=1)[:, None] * np.log1p(share * np.expm1(TILTS))
        passed = np.logaddexp.reduce(logs.cumsum(axis=0), axis=1) >= level
        passed |= ((own > 0) & (planned == 0)).any(axis=1)
        if passed.any():
            alarms[pair] = alarms[pair[::-1]] = passed.argmax()
    return alarms


def last_steady_period(counts: Integers, shares: Floats, decided: int) -> int:
    """How long two arms, the columns, went on sharing the traffic as they had when decided.

    The period before a change is left out too, since the change may have begun within it.
    """
    sizes = np.maximum(counts.sum(axis=1), 1)
    planned = shares[:, 0] / np.maximum(shares.sum(axis=1), 1e-300)
    excess = counts[:, 0] - counts.sum(axis=1) * planned
    variances = sizes * np.maximum(planned * (1 - planned), 1e-12)
    before = sizes.cumsum()[:-1]
    change = excess[1:] / sizes[1:] - excess.cumsum()[:-1] / before
    noise = variances[1:] / sizes[1:] ** 2 + variances.cumsum()[:-1] / before**2
    changed = ((change**2 > 4**2 * noise) | (counts[1:].min(axis=1) == 0))[decided:]
    return decided + max(int(changed.argmax()) - 1, 0) if changed.any() else len(counts) - 1
