"""The bets on a pair of arms, against the formulas of docs/stopping.md."""

import numpy as np
import pytest
from scipy.special import logsumexp

from fastbandit_core.stopping.bets import PairwiseBets

K = np.arange(16)
BETS = 0.9 * 0.5**K
WEIGHTS = (K + 3) * (2 / 3) ** K / np.sum((K + 3) * (2 / 3) ** K)


def log_evidence(periods, first, second, x):
    logs = np.zeros(16)
    for period in periods:
        least = min(map(len, period))
        for rows in period[first], -period[second]:
            logs += np.log1p(np.outer(BETS, rows) * least / len(rows)).sum(axis=1)
        logs -= BETS * x * least
    return logsumexp(logs, b=WEIGHTS)


def totals(period):
    moments = [(len(x), x.mean(), len(x) * x.var(), x.min(), x.max()) for x in period]
    return np.transpose(moments)


def test_rows_give_the_formula_and_totals_no_more():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 900, (5, 3))
    periods = [[rng.beta(2 + arm, 3, n) - 0.4 for arm, n in enumerate(row)] for row in sizes]
    rows, sums = PairwiseBets(3), PairwiseBets(3)
    for period in periods:
        assert rows.add_period(period) and sums.add_totals(*totals(period))
    for pair, x in [((2, 0), 0.0), ((1, 0), 0.08), ((0, 2), -0.3)]:
        expected = log_evidence(periods, *pair, x)
        assert rows.log_evidence(*pair, x) == pytest.approx(expected)
        assert 0.9 * expected - 0.5 < sums.log_evidence(*pair, x) <= expected
    lift = np.average([c.mean() - a.mean() for a, _, c in periods], weights=sizes.min(axis=1))
    assert rows.lift(2, 0) == pytest.approx(lift) == sums.lift(2, 0)
    low, high = rows.interval(2, 0, 0.01)
    assert log_evidence(periods, 2, 0, low) == pytest.approx(np.log(100))
    assert log_evidence(periods, 0, 2, -high) == pytest.approx(np.log(100))


def test_totals_are_exact_for_two_values():
    period = [np.repeat([0.9, -0.1], counts) for counts in ([30, 170], [10, 140])]
    bets = PairwiseBets(2)
    bets.add_totals(*totals(period))
    assert bets.log_evidence(0, 1) == pytest.approx(log_evidence([period], 0, 1, 0))


def test_a_period_needs_every_live_arm_and_sound_residuals():
    bets = PairwiseBets(3)
    assert not bets.add_period([[0.5], [0.1], []])
    with pytest.raises(ValueError, match="residuals"):
        bets.add_period([[0.5], [0.1], [np.nan]])
    assert np.isnan(bets.lift(0, 1)) and bets.interval(0, 1, 0.05) == (-1, 1)
    assert bets.add_period([[0.5], [0.1], []], live=[True, True, False])
    assert bets.lift(0, 1) == pytest.approx(0.4)
