"""Pairwise bets whose mixture favours the sizes that suit a test of a known length."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.stopping.bets cimport N_BETS, PairwiseBets, bet_on_values, log_mixture

from fastbandit_core.base import checks

HEDGE = 0.1  # The usual weights keep this share, so a bad scale costs at most ln 10 nats.


cdef sizes_and_weights():
    """Read each bet's size from what it earns on a value of 1, and its weight from the mixture."""
    cdef double one = 1
    cdef double[::1] logs = np.zeros(N_BETS), alone
    bet_on_values(&logs[0], &one, 1, 1)
    weights = []
    for alone in np.where(np.eye(N_BETS), 0, -INFINITY):
        weights.append(log_mixture(&alone[0], 0, 0))
    return np.expm1(logs), np.exp(weights)


SIZES, USUAL_WEIGHTS = sizes_and_weights()


def tuned_bets(scale):
    """Bets on two arms, weighted as by a half-normal distribution of sizes with this scale.

    Any weights that are fixed beforehand keep the guarantee.
    """
    cdef PairwiseBets bets = PairwiseBets(2)
    scaled = SIZES / max(checks.real("scale", scale, 0), SIZES.min())
    masses = scaled * np.exp(-scaled * scaled / 2)  # A size stands for a range as wide as itself.
    # A pair's wealth is one arm's `above` times the other's `below`, so each gets this factor once.
    np.asarray(bets.above)[:] = np.log(HEDGE + (1 - HEDGE) * masses / masses.sum() / USUAL_WEIGHTS)
    return bets
