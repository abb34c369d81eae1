"""The lasting schema of the linear agents' saved data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.linear.oracle import regression
from tests.support import restored

X, Y = regression(200, 3)
REWARDS = {"rewards.weight": (), "rewards.mean": (), "rewards.m2": ()}
COMMON = {"count": (), "mean": (3,), **REWARDS}
SCALES = {f"scales.{name}": (3,) for name in ("inverse", "sum_squares", "n_nonzero")}
SCALES |= {"scales.n_rows": (), "scales.n_entries": ()}
REFIT = ["noise_variance", "prior_variance", "next_count", "decay", "chi_square", *REWARDS]
EXACT = COMMON | {"u": (3,), "d": (3,)} | {f"refit.{name}": () for name in REFIT}
LEARNED = EXACT | SCALES | {"qr.r": (10,), "qr.pending_rows": (0, 4)}
AGENTS = [
    (fb.LinearTS(3), LEARNED),
    (fb.LinUCB(3, sigma=1, prior_variance=1), EXACT),
    (fb.LinearGreedy(3), LEARNED),
    (fb.LogisticTS(3), LEARNED),
    (fb.EnsemblePlusPlus(3, 5), LEARNED | {"particles.factor": (3, 5)}),
    (
        fb.EnsemblePlusPlus(3, 5, "particles"),
        COMMON | SCALES | {"particles.factor": (3, 5), "noise_estimate": ()},
    ),
]


def shapes(agent):
    return {name: array.shape for name, array in agent.__getstate__()["data"].items()}


@pytest.mark.parametrize(("agent", "posterior"), AGENTS)
def test_the_names_and_shapes(agent, posterior):
    common = {"rng": (4, 8), "seeded": (), "columns.digests": (3,)}
    common |= {"history.length": (), "history.fingerprint": (), "history.segments": (0,)}
    own = {f"posterior.{name}": shape for name, shape in posterior.items()}
    assert shapes(agent) == common | {"sampler": (4, 8)} | own
    stacked = {f"arms.{name}": (7, *shape) for name, shape in posterior.items()}
    if "qr.r" in posterior:
        stacked |= {"arms.qr.pending_rows": (0, 4), "arms.qr.pending_counts": (7,)}
    pooled = REWARDS | {f"rescaled_at.{name}": () for name in ("weight", "mean", "m2")}
    assert shapes(fb.PerArm(agent, 7)) == common | pooled | {"arms.rng": (7, 4, 8)} | stacked


def test_the_triangles_and_pending_rows_mean_what_they_say():
    agent = fb.LinearTS(3, prior_variance=2)
    for x, reward in zip(X, Y, strict=True):
        agent.update(x, reward)
    data, u, r = agent.__getstate__()["data"], np.eye(3), np.zeros((4, 4))
    u[np.triu_indices(3, 1)], r[np.triu_indices(4)] = data["posterior.u"], data["posterior.qr.r"]
    assert_allclose(u * data["posterior.d"] @ u.T, agent.covariance())
    pending, rows = data["posterior.qr.pending_rows"], np.c_[X, Y]
    assert len(pending) > 0
    assert_allclose(r.T @ r + pending.T @ pending, rows.T @ rows)


def test_a_build_that_kept_more_pending_rows_is_read():
    original = fb.LinearTS(3, seed=0)
    original.update_many(X[:150], Y[:150])
    saved = original.__getstate__() | {"resume": None}
    saved["data"]["posterior.qr.r"][:] = 0
    saved["data"]["posterior.qr.pending_rows"] = np.c_[X, Y][:150]
    loaded = restored(fb.LinearTS, saved)
    for agent in (original, loaded):
        agent.update_many(X, Y)
    assert_allclose(loaded.mean, original.mean)
    assert_allclose(loaded.covariance(), original.covariance())


def test_each_arm_gets_its_own_pending_rows_back():
    original, arms = fb.PerArm(fb.LinearTS(3), 4, seed=0), np.arange(200) % 7 % 3
    for arm, x, reward in zip(arms, X, Y, strict=True):
        original.update(arm, x, reward)
    saved = original.__getstate__()
    assert len(set(saved["data"]["arms.qr.pending_counts"])) > 1
    loaded = restored(fb.PerArm, saved)
    for agent in (original, loaded):
        agent.update_many(arms, X, -Y)
    assert_array_equal(loaded.mean, original.mean)
    saved["data"]["arms.qr.pending_counts"][0] += 1
    with pytest.raises(ValueError, match="damaged"):
        restored(fb.PerArm, saved)
