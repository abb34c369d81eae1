"""Simulated tables of events. Times are in days."""

import numpy as np

import fastbandit as fb


def visits(seed, rates, days=10, daily=1000, level=None, shares=None):
    """One row for each user. `level(time)` multiplies all the rates, and `shares(time)` splits."""
    rng = np.random.default_rng(seed)
    time = rng.random(days * daily) * days
    arm = rng.integers(len(rates), size=len(time))
    if shares is not None:
        arm = (rng.random(len(time)) < shares(time)).astype(int)
    rate = np.take(rates, arm) * (1 if level is None else level(time))
    bought = (rng.random(len(time)) < rate).astype(float)
    return {"user": np.arange(len(time)), "arm": arm, "time": time, "y": bought}


def orders(seed, rates, days=10, daily=1000, delay=3):
    """An exposure for each user, and up to two later orders for each buyer."""
    rng, table = np.random.default_rng([seed, 1]), visits(seed, rates, days, daily)
    table["x"] = table["y"] * (rng.random(len(table["y"])) < 0.7) + rng.random(len(table["y"]))
    buyers = np.flatnonzero(table["y"])
    later = pick(table, np.r_[buyers, buyers[::3]])
    later["time"] = later["time"] + delay * rng.random(len(later["time"]))
    later["y"] = rng.lognormal(2.5, 0.7, len(later["time"]))
    table["y"] = np.full(len(table["y"]), np.nan)
    return join(table, later)


def counts(*cells):
    """Rows from (arm, time, users, buyers), with no user repeated."""
    arm, time = (np.repeat([c[i] for c in cells], [c[2] for c in cells]) for i in (0, 1))
    y = np.concatenate([np.arange(users) < buyers for *_, users, buyers in cells])
    return {"user": np.arange(len(y)), "arm": arm, "time": time, "y": y.astype(float)}


def pick(table, rows):
    return {name: column[rows] for name, column in table.items()}


def join(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def daily_test(arms=2, **settings):
    return fb.ABTest(arms, "y", **{"period": 1, "model": fb.Bernoulli()} | settings)


def kinds(report):
    return [problem.kind for problem in report.problems]


def assert_rare(events, probability):
    """Allow two standard errors above the probability."""
    margin = 2 * np.sqrt(probability * (1 - probability) / len(events))
    assert np.mean(events) <= probability + margin


def assert_same(first, second):
    """The two reports agree to the last bit."""
    assert (first.winner, first.live, kinds(first)) == (second.winner, second.live, kinds(second))
    np.testing.assert_equal(dict(first.table), dict(second.table))
