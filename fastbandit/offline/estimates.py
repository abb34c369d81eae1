"""Estimates of a policy's mean reward from a log, with intervals."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.models import Gaussian
from fastbandit.offline import intervals, logs, models
from fastbandit.offline.agents import DRAWS, AgentPolicy
from fastbandit.offline.intervals import Range
from fastbandit.offline.policies import GivenPolicy
from fastbandit.table import Table
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key
from fastbandit_core.runners.log_sums import Sums

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Seed

METHODS = ["inverse propensity", "self-normalised", "doubly robust"]
UNSEEN_SHARE = 0.01  # Above this share on arms never shown, the logged rewards suggest no range.
MAX_CLIPPED = 20  # `replay` thins the log as if this many of the least probabilities were greater.
MAX_STAND_INS = 3  # Each of those rows stands for at most this many that the log lacks.


def _reward_range(log: logs.Log, given: Any, agent: Any) -> tuple[Range, Sums]:
    """Return the range, and empty sums whose units suit the rewards."""
    rewards = log.rewards
    least, greatest = float(rewards.min()), float(rewards.max())
    spread = greatest - least
    model = getattr(agent, "model", None)
    low, high = getattr(model, "low", 0), getattr(model, "high", 1)
    if given is not None:
        ends = checks.reals("reward_range", given)
        if len(ends) != 2 or not ends[0] < ends[1]:
            raise ValueError(f"reward_range must be (low, high), got {checks.show(given)}")
        checks.reals("rewards", rewards, 1, *ends)
        found = Range(float(ends[0]), float(ends[1]), True)
    elif spread == 0 and low <= least <= high and not isinstance(model, Gaussian):
        found = Range(low, high, True)
    elif (least, greatest) == (0, 1) and not np.any((rewards > 0) & (rewards < 1)):
        found = Range(0, 1, True)
    else:  # An arm that was seldom shown may have a mean beyond all its rewards.
        padding = spread / 2 or math.inf
        found = Range(least - padding if least else 0, greatest + padding, False)
    scale = found.high - found.low if found.known else spread or abs(least)
    return found, Sums(min(max(float(rewards.mean()), least), greatest), max(scale, 1e-150))


def _chunks(log: logs.Log, width: int) -> Iterator[slice]:
    """Yield whole folds of rows, few enough that arrays of this width stay in the cache."""
    n, step = len(log.rewards), logs.FOLDS * min(2000, 1 + 20_000 // width)
    return (slice(first, min(first + step, n)) for first in range(0, n, step))


def _terms(
    policy: AgentPolicy | GivenPolicy, predictions: Floats | None
) -> Iterator[tuple[slice, Floats, Floats, Floats, Floats]]:
    """Yield rows, their weights, and the predicted rewards of the logged arms and of the policy.

    Last comes the policy's probability of each arm, summed over the rows.
    """
    log, n_arms = policy.log, policy.log.n_arms
    predict: Callable[[slice], Floats] | None = None
    if predictions is not None:
        predict = predictions.__getitem__
    elif log.features is not None:
        predict = models.Ridge(log).predict
    means = models.arm_means(log)
    is_wide = predict is not None or policy.by_row or log.offers is not None
    width = max(n_arms, DRAWS, 0 if log.features is None else log.features[0].size)
    has_retired = log.totals[..., 1].sum() < len(log.arms)
    folds = np.empty(0, np.intp)
    for rows in _chunks(log, width if is_wide else 1):
        table, index = policy.probabilities(rows)
        n = rows.stop - rows.start
        if len(folds) != n:
            folds = np.arange(n) % logs.FOLDS
        arms = np.minimum(log.arms[rows], n_arms - 1) if has_retired else log.arms[rows]
        weights = table.take(arms if index is None else index * n_arms + arms)
        weights /= log.probabilities[rows]
        if has_retired:
            weights[log.arms[rows] == n_arms] = 0
        if predict is None:
            predicted = means.take(folds * n_arms + arms)
            expected = (table @ means.T).take(
                folds if index is None else index * logs.FOLDS + folds
            )
        else:
            found = predict(rows)
            predicted = found.take(np.arange(n) * n_arms + arms)
            if index is None:
                expected = found @ table[0]
            else:
                expected = np.einsum("ij,ij->i", found, table if policy.by_row else table[index])
        counts = [n] if index is None else np.bincount(index, minlength=len(table))
        yield rows, weights, predicted, expected, counts @ table


def _design_effects(log: logs.Log, weights: Floats, robust: Floats, ratio: float) -> Floats:
    """Return how much the slates' rows add to each estimate's variance by moving together.

    The mean weight's factor comes last.
    """
    assert log.slates is not None
    effects = np.ones(4)
    rewards = log.rewards
    for i, terms in enumerate([weights * rewards, weights * (rewards - ratio), robust, weights]):
        gaps = terms - terms.mean()
        if (largest := np.abs(gaps).max()) > 0:
            gaps /= largest
            effects[i] = max(np.sum(np.bincount(log.slates, gaps) ** 2) / (gaps @ gaps), 1)
    return effects


def _widest(limits: Range, unseen: bool) -> Floats:
    """Return the range for choices that the log lacks."""
    if unseen and not limits.known:
        return np.array([-math.inf if limits.low else 0, math.inf])
    return np.array([limits.low, limits.high], float)


def _table(
    methods: list[str], estimates: Floats, bounds: Floats, errors: Floats, effective: float,
    limits: Range, level: float, log: logs.Log,
) -> Table:  # fmt: skip
    if limits.known:
        bounds = bounds.clip(limits.low, limits.high)
    elif math.isinf(limits.high):  # Rewards that are all the same show no scale.
        bounds = np.tile([limits.low, limits.high], (len(methods), 1))
    columns = {
        "method": methods,
        "estimate": estimates,
        "low": np.minimum(bounds[:, 0], estimates),
        "high": np.maximum(bounds[:, 1], estimates),
        "standard error": errors,
        "effective size": np.full(len(methods), effective),
    }
    unit = "decision" if log.slots is None else "slot"
    known = f" for rewards in [{limits.low:g}, {limits.high:g}]" if limits.known else ""
    return Table(columns, [f"Mean reward per {unit}, with {100 * level:g}% intervals{known}."])


def _gap_note(share: float) -> str:
    return (
        f"The intervals allow for up to {share:.1%} of the choices that the log may lack. "
        "Were some arms rare or not on offer (see available=), or were rows dropped?"
    )


def _rows_at_floor(log: logs.Log, floor: float) -> int:
    """Many rows at the least probability show that the logging policy had none below it."""
    return int(np.count_nonzero(log.probabilities <= 1.1 * floor))


def evaluate(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
    available: Any = None,
    positions: Any = None,
    slates: Any = None,
    retired: Any = None,
    labels: Any = None,
    predictions: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    level: float = 0.95,
    seed: Seed = None,
) -> Table:
    """Estimate the mean reward of the agent as it is now, without letting it learn.

    In place of an agent, give a policy's probabilities (one for each arm, rows x arms, or a dict
    of them by position) or a function of a row's context that returns them. `labels` names their
    arms. The policy must not have been trained on these rows.

    `arms`, `rewards`, `probabilities` (of the logged choices), `contexts`, `available` (a list of
    arms for each row), `positions` (each row's slot in a slate) and `slates` (its slate's id) are
    arrays, or name columns of the table `log`. `retired` lists the log's arms that the policy does
    not have. Their rows must stay in the log. `reward_range` is (low, high), if you know it.

    The result's rows are the inverse propensity estimate, its self-normalised form, and the doubly
    robust estimate. The last uses `predictions`, each row's expected reward for every arm, or else
    fits them itself by cross-fitting. Where the log says little, the intervals are wide.

    >>> import fastbandit as fb
    >>> agent = fb.Greedy(["a", "b"])
    >>> agent.update_many(["a", "b"], [0, 1])
    >>> log = {"arm": ["a", "b"] * 500, "reward": [0, 1, 0, 0] * 250}
    >>> evaluate(agent, log, probabilities=0.5)["estimate"].round(3)
    array([0.5, 0.5, 0.5])
    """
    from scipy.special import ndtri

    level = checks.real("level", level, 0, 1, "()")
    columns = logs.Columns(
        log, arms, rewards, probabilities, contexts, available, positions, slates, retired
    )
    policy: AgentPolicy | GivenPolicy
    if not hasattr(agent, "reseed"):
        policy, agent = GivenPolicy(agent, labels, columns), None
    elif labels is None:
        policy = AgentPolicy(agent, columns, seed)
    else:
        raise TypeError("labels is for a policy's probabilities: an agent has its own")
    data, n = policy.log, len(policy.log.rewards)
    if predictions is not None:
        predictions = logs.read_by_arm("predictions", predictions, data)

    limits, sums = _reward_range(data, reward_range, agent)
    shares, kept = np.zeros(data.n_arms), np.empty((2, 0 if data.slates is None else n))
    for rows, weights, predicted, expected, share in _terms(policy, predictions):
        sums.add(weights, data.rewards[rows], predicted, expected)
        shares += share / n
        if data.slates is not None:
            kept[:, rows] = weights, expected + weights * (data.rewards[rows] - predicted)

    estimates, errors = intervals.point_estimates(sums), intervals.standard_errors(sums)
    bounds, effects = intervals.sampling_bounds(sums, limits, level), np.ones(4)
    if data.slates is not None:
        effects, noise = _design_effects(data, kept[0], kept[1], estimates[1]), 0.0
        if policy.shared_draws:
            gaps = models.arm_means(data).mean(axis=0) - estimates[1]
            noise = math.sqrt(shares @ gaps**2 / policy.shared_draws)
        margins = (bounds - estimates[:, None]) * np.sqrt(effects[:3, None])
        margins = np.hypot(margins, ndtri((1 + level) / 2) * noise) * intervals.SIDES
        bounds, errors = estimates[:, None] + margins, np.hypot(errors * effects[:3] ** 0.5, noise)

    heaviest = sums.weighted[1][0] / (sums.greatest_weight**2 or 1)
    support = max(heaviest, _rows_at_floor(data, data.probabilities.min()))
    strength, missing = intervals.missing_share(sums, support, level, effects[3])
    if strength > 0:
        ends = _widest(limits, shares @ (data.totals[..., 1].sum(axis=0) == 0) > UNSEEN_SHARE)
        bounds = intervals.allow_for_gap(bounds, ends, strength, missing)
    effective = intervals.effective_size(sums)
    table = _table(METHODS, estimates, bounds, errors, effective, limits, level, data)
    table.notes.append(
        f"The mean weight is {sums.weighted[0][0] / n:.3g}; a full log gives about 1."
    )
    if strength * missing > 0.001:
        table.notes.append(_gap_note(strength * missing))
    return table


def replay(
    agent: Any,
    log: Any = None,
    *,
    arms: Any = "arm",
    rewards: Any = "reward",
    probabilities: Any = "probability",
    contexts: Any = None,
    available: Any = None,
    positions: Any = None,
    slates: Any = None,
    retired: Any = None,
    reward_range: tuple[float, float] | None = None,
    level: float = 0.95,
    seed: Seed = None,
) -> Table:
    """Estimate the mean reward that a copy of the agent earns while it learns.

    The copy goes through the log in order, and learns from the rows where it makes the logged
    choice. Rows are first thinned so that the log looks uniform; those used are then distributed
    as a live run of that length, which is the effective size. The interval is for the expected
    reward of that one run's choices. The arguments are those of `evaluate`.
    """
    level = checks.real("level", level, 0, 1, "()")
    columns = logs.Columns(
        log, arms, rewards, probabilities, contexts, available, positions, slates, retired
    )
    rng = np.random.default_rng(seed_key(seed))
    policy = AgentPolicy(agent, columns, rng)
    data, n = policy.log, len(policy.log.rewards)
    limits, sums = _reward_range(data, reward_range, agent)

    # Each row is used with probability `rate`, if no arm that the agent wants had less than that.
    rank = min(MAX_CLIPPED, n // 50)
    rate = float(np.partition(data.probabilities, rank)[rank])
    used = policy.replay(np.flatnonzero(rng.random(n) * data.probabilities < rate))
    weights, earned = np.zeros(n), data.rewards[used]
    weights[used] = 1 / rate
    estimate = np.array([earned.mean() if len(used) else sums.centre])
    flat = np.full(n, sums.centre)
    sums.add(weights, data.rewards, flat, flat)

    bounds, effects = intervals.sampling_bounds(sums, limits, level)[1:2], np.ones(4)
    error = (
        earned.std(ddof=1, keepdims=True) / len(used) ** 0.5
        if len(used) > 1
        else np.full(1, np.inf)
    )
    if data.slates is not None:
        effects = _design_effects(data, weights, flat, estimate[0])
        bounds, error = (
            estimate + (bounds - estimate) * effects[1] ** 0.5,
            error * effects[1] ** 0.5,
        )
    support = _rows_at_floor(data, rate)
    strength, missing = intervals.missing_share(sums, support, level, effects[3])
    # Choices below the rate are used too seldom, by no more than the rows used fall short.
    due = n * rate
    clipped = (rate / data.probabilities[used] - 1).clip(0, MAX_STAND_INS).sum() / due
    missing = max(strength * missing, min(clipped, 1 - len(used) / due + due**-0.5, 1))
    if missing > 0 or strength > 0:
        low, high = _widest(limits, strength > 0 and not data.totals[..., 1].sum(axis=0).all())
        # A choice that waits for its row stands in for the choices that the log lacks.
        widened = bounds + np.multiply(intervals.SIDES, missing * (high - low) if missing else 0)
        bounds = np.column_stack([widened[:, 0].clip(min=low), widened[:, 1].clip(max=high)])
    table = _table(["replay"], estimate, bounds, error, len(used), limits, level, data)
    if missing > 0.001:
        table.notes.append(_gap_note(missing))
    return table
