"""Estimates of an agent's mean reward from a log, with intervals."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.experiments.runner import compiled_agent
from fastbandit.offline import logs, models
from fastbandit.table import Table
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key
from fastbandit_core.runners.offline import Player, moments

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Integers, Seed

    # Some rows, the verdicts and their places as `moments` takes them, and the agent's share of
    # each arm, summed over the rows.
    Stretch = tuple[slice, Floats, Integers, Floats]

DRAWS = 16  # choices per context. Their noise is part of the interval, and adds no bias.
PILOT = 500  # contexts in which two choices must agree, for one choice per context to do
UNSEEN_SHARE = 0.01  # of the agent's choices that may go to arms that the log never shows
METHODS = ["inverse propensity", "self-normalised", "doubly robust"]


def _table(
    methods: list[str], estimates: Any, errors: Any, effective: float, level: float
) -> Table:
    """A small effective size widens the intervals."""
    from scipy.special import stdtrit

    margins = stdtrit(max(effective - 1, 1), (1 + level) / 2) * errors
    columns = {
        "method": methods,
        "estimate": estimates,
        "low": estimates - margins,
        "high": estimates + margins,
        "standard error": errors,
        "effective size": np.full(len(methods), effective),
    }
    return Table(columns, [f"Mean reward per decision, with {100 * level:g}% intervals."])


def _player(log: logs.Log, seed: Seed) -> Player:
    shared = log.contexts is not None and log.contexts.ndim == 2
    contexts = log.contexts[:, None] if log.contexts is not None and shared else log.contexts
    return Player(compiled_agent(log.agent), log.n_arms, contexts, shared, seed)


def _slices(log: logs.Log, width: int) -> Iterator[slice]:
    """Whole folds of rows, few enough that arrays of this width stay in the cache."""
    n, step = len(log.rewards), logs.FOLDS * min(2000, 1 + 20_000 // width)
    return (slice(first, min(first + step, n)) for first in range(0, n, step))


def _by_row(chances: Floats, logged: Floats, chosen: Floats) -> tuple[Floats, Integers]:
    return np.column_stack([chances, logged, chosen])[None], np.arange(len(chances))


def _without_contexts(log: logs.Log, predictions: Floats | None) -> Iterator[Stretch]:
    shares, means = log.agent.probabilities(), models.arm_means(log)
    by_arm = np.zeros((logs.FOLDS, log.n_arms + 1, 3))  # a retired arm has no chance
    by_arm[:, :-1, 0], by_arm[:, :-1, 1], by_arm[..., 2] = shares, means, means @ shares[:, None]
    for rows in _slices(log, 1):
        verdicts, places = by_arm, log.arms[rows]
        if predictions is not None:
            expected = predictions[rows]
            logged = expected[np.arange(len(places)), np.minimum(places, log.n_arms - 1)]
            verdicts, places = _by_row(by_arm[0, places, 0], logged, expected @ shares)
        yield rows, verdicts, places, len(places) * shares


def _with_contexts(log: logs.Log, predictions: Floats | None, seed: Seed) -> Iterator[Stretch]:
    contexts = log.contexts
    assert contexts is not None
    # Where there is a call for a batch of choices, it is several times quicker.
    player = _player(log, seed) if contexts.ndim == 3 or log.agent._overridden else None
    log.agent.reseed(seed)
    predict = models.Ridge(log).predict if predictions is None else predictions.__getitem__

    def choose(rows: slice, draws: int) -> Integers:
        if player:
            return player.choices(rows.start, rows.stop - rows.start, draws)
        found = [log.agent.select_many(contexts[rows]) for _ in range(draws)]
        return np.array([log.names.find("arms", arms) for arms in found])

    first, second = choose(slice(0, min(PILOT, len(contexts))), 2)
    draws = 1 if len(first) == PILOT and (first == second).all() else DRAWS
    for rows in _slices(log, max(log.n_arms, contexts[0].size, DRAWS)):
        arms, choices, expected = log.arms[rows], choose(rows, draws), predict(rows)
        starts = np.arange(len(arms)) * log.n_arms
        logged = expected.take(starts + arms, mode="clip")  # a retired arm's gets no weight
        chosen = expected.take(starts + choices).mean(axis=0)
        shares = np.bincount(choices.ravel(), minlength=log.n_arms) / draws
        yield rows, *_by_row((choices == arms).mean(axis=0), logged, chosen), shares


def evaluate(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
    retired: Any = None,
    predictions: ArrayLike | None = None,
    level: float = 0.95,
    seed: Seed = None,
) -> Table:
    """Estimate the mean reward of the agent as it is now, without letting it learn.

    `arms`, `rewards`, `probabilities` (of the logged choices) and `contexts` are arrays, or name
    columns of `log`, a DataFrame or a dict. The rows are the inverse propensity estimate, its
    self-normalised form, and the doubly robust estimate. The last uses `predictions`, each row's
    expected reward for every arm, or else fits them itself by cross-fitting. `retired` lists the
    log's arms that the agent does not have. Their rows must stay in the log.

    The agent must not have been trained on these rows, and the logging policy must have given a
    chance to whatever the agent may choose.

    >>> import fastbandit as fb
    >>> agent = fb.Greedy(["a", "b"])
    >>> agent.update_many(["a", "b"], [0, 1])
    >>> log = {"arm": ["a", "b"] * 500, "reward": [0, 1, 0, 0] * 250}
    >>> evaluate(agent, log, probabilities=0.5)["estimate"].round(3)
    array([0.5, 0.5, 0.5])
    """
    level = checks.real("level", level, 0, 1, "()")
    data = logs.read(agent, log, arms, rewards, probabilities, contexts, retired)
    n = len(data.rewards)
    if predictions is not None:
        predictions = logs.read_predictions(data, predictions)

    totals, counts = data.totals.sum(axis=0).T
    centre = float(totals.sum() / max(counts.sum(), 1))
    shares, sums = np.zeros(data.n_arms), np.zeros(7)
    for rows, verdicts, places, share in (
        _without_contexts(data, predictions)
        if data.contexts is None
        else _with_contexts(data, predictions, seed)
    ):
        sums += moments(verdicts, places, data.probabilities[rows], data.rewards[rows], centre)
        shares += share

    excess, gain, robust, *products = (sums / n).tolist()
    weight = 1 + excess
    if (unseen := shares @ (counts == 0) / n if weight > 0 else 1) > UNSEEN_SHARE:
        example = checks.show(data.labels[int(np.argmax(shares * ((counts == 0) + 1e-9)))])
        raise ValueError(
            f"the log says nothing about {unseen:.0%} of the agent's choices, such as arm {example}"
        )
    estimates = [centre + x for x in (gain + centre * excess, gain / weight, robust)]
    # The covariances of the three terms. The self-normalised estimate is linearised about them.
    pairs = excess * excess, excess * gain, gain * gain, robust * robust
    aa, ab, bb, cc = (whole - part for whole, part in zip(products, pairs, strict=True))
    slopes = (centre, 1), (-gain / weight / weight, 1 / weight)
    variances = *(x * x * aa + 2 * x * y * ab + y * y * bb for x, y in slopes), cc
    errors = [math.sqrt(max(variance, 0) / (n - 1)) for variance in variances]
    effective = n / (1 + max(aa, 0) / weight / weight)
    table = _table(METHODS, np.array(estimates), np.array(errors), effective, level)
    table.notes.append(f"The mean weight is {weight:.3g}; a sound log gives about 1.")
    if abs(excess) > max(4 * math.sqrt(max(aa, 0) / (n - 1)), UNSEEN_SHARE):
        table.notes.append(
            "That is too far from 1 for chance, so distrust these estimates. Were rows dropped, or "
            "an arm added part way? Use all the rows of a time when every arm could be chosen."
        )
    return table


def replay(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
    retired: Any = None,
    level: float = 0.95,
    seed: Seed = None,
) -> Table:
    """Estimate the mean reward that a copy of the agent earns while it learns.

    The copy goes through the log in order, and learns from the rows where it makes the logged
    choice. Rows are first thinned so that the log looks uniform; those used are then distributed
    as a live run of that length, which is the effective size. The interval is for that one run's
    mean reward. The arguments are those of `evaluate`.
    """
    level = checks.real("level", level, 0, 1, "()")
    data = logs.read(agent, log, arms, rewards, probabilities, contexts, retired)
    rng, least = np.random.default_rng(seed_key(seed)), data.probabilities.min()
    kept = np.flatnonzero(rng.random(len(data.rewards)) * data.probabilities < least)
    earned = _player(data, rng).replay(kept, data.arms, data.rewards)
    if len(earned) < 2:
        raise ValueError("the log has fewer than two rows that the agent would have chosen")
    error = earned.std(ddof=1, keepdims=True) / np.sqrt(len(earned))
    return _table(["replay"], earned.mean(keepdims=True), error, len(earned), level)
