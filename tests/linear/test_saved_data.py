"""The lasting schema of the linear agents' saved data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.linear.oracle import regression
from tests.support import restored

X, Y = regression(200, 3)


def named(prefix, names, shape=()):
    return {f"{prefix}.{name}": shape for name in names.split()}


TALLY = {"count": ()} | named("rewards", "weight mean m2 least greatest")
COMMON = {"mean": (3,), **TALLY}
SCALES = named("scales", "inverse sum_squares n_nonzero sums", (3,)) | {"scales.centred": (3, 2)}
SCALES |= named("scales", "n_rows n_entries n_centred intercept")
SCHEDULE = "rewards.weight rewards.mean rewards.m2 next_count decay"
PRIOR = "noise_variance slope_variance rare_variance level level_variance"
POOL = "noise_variance level spread signal rows_per_event next_arm n_waiting"
EXACT = COMMON | {"u": (3,), "d": (3,)} | named("pool", f"{POOL} {SCHEDULE}")
EXACT |= named("refit", f"{PRIOR} {SCHEDULE} width chi_square is_stale")
LEARNED = EXACT | {"scales.inverse": (3,), "qr.r": (10,), "qr.pending_rows": (0, 4)}
LEARNED |= named("features", "origins counts sums squares inverse centres inverse_spread", (3,))
LEARNED |= {"features.limits": (3,)} | named("features", "weight n_slopes constant")
PARTICLES = {"particles.factor": (3, 5), "particles.n_copies": ()}
AGENTS = [
    (fb.LinearTS(3), LEARNED),
    (fb.LinUCB(3, sigma=1, prior_variance=1), EXACT),
    (fb.LinearGreedy(3), LEARNED),
    (fb.LogisticTS(3), LEARNED),
    (fb.EnsemblePlusPlus(3, 5), LEARNED | PARTICLES),
    (
        fb.EnsemblePlusPlus(3, 5, "particles"),
        COMMON | SCALES | PARTICLES | {"noise_estimate": (), "precision": ()},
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
    stacked = {
        f"arms.{name}": shape if name.startswith(("pool.", "features.")) else (7, *shape)
        for name, shape in posterior.items()
    }
    if "qr.r" in posterior:
        stacked |= {"arms.qr.pending_rows": (0, 4), "arms.qr.pending_counts": (7,)}
    pooled = {f"arms.pooled.{name}": () for name in TALLY}
    assert shapes(fb.PerArm(agent, 7)) == common | pooled | stacked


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
