"""Estimates of an agent's mean reward from a log, with intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.linear import LinearGreedy, PerArm
from fastbandit.offline import logs
from fastbandit.table import Table
from fastbandit_core import checks
from fastbandit_core.finite.arms import Arms
from fastbandit_core.rng import seed_key

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Integers, Seed

DRAWS = 16  # choices per context. Their noise is part of the interval, and adds no bias.
FOLDS = 5
UNSEEN_SHARE = 0.01  # of the agent's choices that may go to arms that the log never shows


def _table(found: dict[str, tuple[float, Floats]], effective: float, level: float) -> Table:
    """From each estimate and its rows' influence on it. A small effective size widens intervals."""
    from scipy import stats

    estimates = np.array([estimate for estimate, _ in found.values()])
    errors = np.array([stats.sem(influence) for _, influence in found.values()])
    margins = stats.t.ppf((1 + level) / 2, max(effective - 1, 1)) * errors
    columns = {
        "method": list(found),
        "estimate": estimates,
        "low": estimates - margins,
        "high": estimates + margins,
        "standard error": errors,
        "effective size": np.full(len(found), effective),
    }
    return Table(columns, [f"Mean reward per decision, with {100 * level:g}% intervals."])


def _choices(log: logs.Log) -> Integers:
    """DRAWS independent choices in each logged context, as positions."""
    assert log.contexts is not None
    agent = log.agent
    if log.contexts.ndim == 3:
        return np.array([[agent.select(rows) for _ in range(DRAWS)] for rows in log.contexts])
    find = Arms(log.labels).find
    return np.column_stack([find("arms", agent.select_many(log.contexts)) for _ in range(DRAWS)])


def _cross_fitted(log: logs.Log) -> Floats:
    """Each row's expected reward for every arm, from a ridge fit that never saw that row."""
    assert log.contexts is not None
    n, n_arms = len(log.rewards), len(log.labels)
    checks.cells("the predictions", n * n_arms)
    # Centred, so that an arm with few rows is shrunk to the usual reward and not to zero.
    features = np.insert(log.contexts, 0, 1, axis=-1)
    predictions, folds, dim = np.empty((n, n_arms)), np.arange(n) % FOLDS, features.shape[-1]
    for fold in range(min(FOLDS, n)):
        train, test = folds != fold, folds == fold
        centre = log.rewards[train].mean()
        if features.ndim == 2:
            per_arm = PerArm(LinearGreedy(dim), n_arms)
            per_arm.update_many(log.arms[train], features[train], log.rewards[train] - centre)
            predictions[test] = centre + per_arm.predict(features[test])
        else:
            shared = LinearGreedy(dim)
            shared.update_many(features[train, log.arms[train]], log.rewards[train] - centre)
            predictions[test] = centre + features[test] @ shared.mean
    return predictions


def _plain_model(log: logs.Log, chances: Floats) -> tuple[Floats, Floats]:
    """Cross-fitted arm means: each row's for its logged arm, and averaged over the agent's."""
    logged, chosen = np.empty((2, len(log.rewards)))
    folds = np.arange(len(log.rewards)) % FOLDS
    for fold in range(min(FOLDS, len(folds))):
        arms, rewards, test = log.arms[folds != fold], log.rewards[folds != fold], folds == fold
        totals = np.bincount(arms, rewards, len(chances)) + rewards.mean()
        means = totals / (np.bincount(arms, minlength=len(chances)) + 1)
        logged[test], chosen[test] = means[log.arms[test]], means @ chances
    return logged, chosen


def evaluate(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
    predictions: ArrayLike | None = None,
    level: float = 0.95,
    seed: Seed = None,
) -> Table:
    """Estimate the mean reward of the agent as it is now, without letting it learn.

    `arms`, `rewards`, `probabilities` (of the logged choices) and `contexts` are arrays, or name
    columns of `log`, a DataFrame or a dict. The rows are the inverse propensity estimate, its
    self-normalised form, and the doubly robust estimate. The last uses `predictions`, each row's
    expected reward for every arm, or else fits them itself by cross-fitting.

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
    data = logs.read(agent, log, arms, rewards, probabilities, contexts)
    rows, shape = np.arange(len(data.rewards)), (len(data.rewards), len(data.labels))
    if predictions is not None:
        predictions = checks.reals("predictions", predictions, 2)
        if predictions.shape != shape:
            raise ValueError(f"predictions must have shape {shape}, got {predictions.shape}")

    if data.contexts is None:
        shares = data.agent.probabilities()
        chances = shares[data.arms]
        logged, chosen = (
            _plain_model(data, shares)
            if predictions is None
            else (predictions[rows, data.arms], predictions @ shares)
        )
    else:
        data.agent.reseed(seed)
        choices = _choices(data)
        shares = np.bincount(choices.ravel(), minlength=shape[1]) / choices.size
        chances = (choices == data.arms[:, None]).mean(axis=1)
        expected = _cross_fitted(data) if predictions is None else predictions
        logged, chosen = expected[rows, data.arms], expected[rows[:, None], choices].mean(axis=1)

    unseen = np.delete(shares, data.arms).sum()
    weights = chances / data.probabilities
    if unseen > UNSEEN_SHARE or not weights.any():
        share = unseen if weights.any() else 1
        raise ValueError(f"the log says nothing about {share:.0%} of the agent's choices")
    plain, robust = weights * data.rewards, chosen + weights * (data.rewards - logged)
    normalised = plain.sum() / weights.sum()
    found = {
        "inverse propensity": (plain.mean(), plain),
        "self-normalised": (normalised, weights * (data.rewards - normalised) / weights.mean()),
        "doubly robust": (robust.mean(), robust),
    }
    table = _table(found, weights.sum() ** 2 / (weights @ weights), level)
    table.notes.append(f"The mean weight is {weights.mean():.3g}; a sound log gives about 1.")
    return table


def replay(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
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
    data = logs.read(agent, log, arms, rewards, probabilities, contexts)
    rng, twin = np.random.default_rng(seed_key(seed)), data.agent
    twin.reseed(rng)
    kept = rng.random(len(data.rewards)) * data.probabilities < data.probabilities.min()
    earned, choice = [], None
    for row in np.flatnonzero(kept):
        arm, reward = data.labels[data.arms[row]], data.rewards[row]
        if data.contexts is None:
            # The choice stands until a row shows its reward, so that it is made only once.
            choice = choice or (twin.select(),)
            if choice != (arm,):
                continue
            twin.update(arm, reward)
            choice = None
        elif twin.select(data.contexts[row]) != arm:
            continue
        elif data.contexts.ndim == 2:
            twin.update(arm, data.contexts[row], reward)
        else:
            twin.update(data.contexts[row, arm], reward)
        earned.append(reward)
    if len(earned) < 2:
        raise ValueError("the log has fewer than two rows that the agent would have chosen")
    return _table({"replay": (float(np.mean(earned)), np.array(earned))}, len(earned), level)
