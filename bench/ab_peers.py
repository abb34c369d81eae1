"""Errors and samples of ABTest, Race, gbstats and tea-tasting on the same simulated traffic.

Run it as `python -m bench.ab_peers [runs]`. gbstats pins old releases of NumPy and pandas that its
tests do not need, so install it with `pip install --no-deps gbstats`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import tea_tasting as tt
from gbstats.frequentist import tests as gb
from gbstats.models import statistics as gb_stats
from tea_tasting.aggr import Aggregates

import fastbandit as fb

DELTA, DAYS, DAILY = 0.05, 60, 2000


def conversions(*rates, level=lambda day: 1):
    return lambda rng, arm, day: {"y": rng.random(len(arm)) < np.take(rates, arm) * level(day)}


def revenue(*rates):
    def draw(rng, arm, day):
        orders = rng.lognormal(3.3, 0.9, len(arm)).clip(max=200)
        return {"y": orders * (rng.random(len(arm)) < np.take(rates, arm))}

    return draw


def with_covariate(rng, arm, day):
    before, noise = rng.normal(size=(2, len(arm)))
    return {"y": (5 + 0.03 * arm + 0.7 * before + 0.51**0.5 * noise).clip(0, 10), "x": before}


def clicks_per_view(*rates):
    def draw(rng, arm, day):
        views = rng.geometric(0.2, len(arm)).clip(max=30)
        taste = rng.beta(2, 18, len(arm)) * 10
        return {"y": rng.binomial(views, (np.take(rates, arm) * taste).clip(max=1)), "x": views}

    return draw


@dataclass
class Traffic:
    draw: Callable
    n_arms: int = 2
    best: int | None = 1  # It is None where the arms are equal, so that any winner is wrong.
    settings: dict = field(default_factory=dict)

    def table(self, rng):
        day = np.repeat(np.arange(DAYS), DAILY)
        arm = rng.integers(self.n_arms, size=len(day))
        if "shares" in self.settings:
            arm = (rng.random(len(day)) < np.where(day < 7, 0.1, 0.5)).astype(int)
        return {"arm": arm, "time": day, **self.draw(rng, arm, day)}


MONEY = {"model": fb.Bounded(0, 200)}
RATIO = {"model": fb.Bounded(0, 30), "denominator": "x"}
RAMP = {"shares": {0: [9, 1], 7: [1, 1]}}
SALE = conversions(0.1, 0.1, level=lambda day: np.where((day >= 7) & (day < 10), 2, 1))
TRAFFIC = {
    "equal conversions": Traffic(conversions(0.1, 0.1), best=None),
    "equal revenue": Traffic(revenue(0.1, 0.1), best=None, settings=MONEY),
    "equal ratios": Traffic(clicks_per_view(0.1, 0.1), best=None, settings=RATIO),
    "equal, with a ramp and a sale": Traffic(SALE, best=None, settings=RAMP),
    "10% and 11%": Traffic(conversions(0.1, 0.11)),
    "10% and 12%": Traffic(conversions(0.1, 0.12)),
    "2% and 2.4%": Traffic(conversions(0.02, 0.024)),
    "10%, 11% and 9%": Traffic(conversions(0.1, 0.11, 0.09), 3),
    "10%, 12%, 10%, 9% and 8%": Traffic(conversions(0.1, 0.12, 0.1, 0.09, 0.08), 5),
    "revenue, up 15%": Traffic(revenue(0.1, 0.115), settings=MONEY),
    "a covariate of correlation 0.7": Traffic(
        with_covariate, settings={"model": fb.Bounded(0, 10), "covariate": "x"}
    ),
    "clicks per view, up 6%": Traffic(clicks_per_view(0.1, 0.106), settings=RATIO),
}


def ours(traffic, table):
    """The winner, and the units that each arm had when it was dropped."""
    test = fb.ABTest(traffic.n_arms, "y", period=1, delta=DELTA, **traffic.settings)
    report = test.analyze(table, unit=None, now=DAYS)
    if not report.done:
        return None, np.inf
    ends = np.array([report.dropped_at.get(arm, report.decided_at) for arm in test.arms])
    return report.winner, (table["time"] < ends[table["arm"]]).sum()


def race(traffic, table):
    """A race gets each day's users of its live arms, with the true regression on any covariate."""
    if "denominator" in traffic.settings:
        return None
    agent = fb.Race(traffic.n_arms, traffic.settings.get("model", fb.Bernoulli()), DELTA)
    for rows in np.arange(DAYS * DAILY).reshape(DAYS, DAILY):
        rows = rows[np.isin(table["arm"][rows], agent.live)]
        guesses = 5 + 0.7 * table["x"][rows] if "x" in table else None
        agent.update_many(table["arm"][rows], table["y"][rows], predictions=guesses)
        if agent.done:
            return agent.recommend(), agent.counts.sum()
    return None, np.inf


def running_sums(traffic, table):
    """Days x arms x the sums of (1, y, yy, x, xx, xy) so far."""
    y = table["y"].astype(float)
    x = table.get("x", 0 * y)
    cells = table["time"] * traffic.n_arms + table["arm"]
    sums = [np.bincount(cells, z) for z in (y**0, y, y * y, x, x * x, x * y)]
    return np.transpose(sums).reshape(DAYS, traffic.n_arms, 6).cumsum(axis=0)


def gbstats(settings, control, treatment, alpha):
    def statistic(n, y, yy, x, xx, xy):
        top = gb_stats.SampleMeanStatistic(int(n), y, yy)
        if not x:
            return top
        other = gb_stats.SampleMeanStatistic(int(n), x, xx)
        if "denominator" in settings:
            return gb_stats.RatioStatistic(int(n), top, other, xy)
        pooled = gb_stats.SampleMeanStatistic(int(both[0]), both[3], both[4])
        theta = (both[5] - both[1] * both[3] / both[0]) / (both[0] - 1) / pooled.variance
        return gb_stats.RegressionAdjustedStatistic(int(n), top, other, xy, theta)

    both = control + treatment
    config = gb.SequentialConfig(difference_type="absolute", alpha=alpha)
    test = gb.SequentialTwoSidedTTest(statistic(*control), statistic(*treatment), config)
    return test.compute_result().ci


@cache
def tea_metric(ratio, covariate, alpha):
    return tt.RatioOfMeans(
        "y", "x" if ratio else None, "x" if covariate else None, confidence_level=1 - alpha
    )


def tea_tasting(settings, control, treatment, alpha):
    def aggregates(n, y, yy, x, xx, xy):
        variances = {"y": (yy - y * y / n) / (n - 1), "x": (xx - x * x / n) / (n - 1)}
        covariance = {("x", "y"): (xy - x * y / n) / (n - 1)}
        return Aggregates(int(n), {"y": y / n, "x": x / n}, variances, covariance)

    metric = tea_metric("denominator" in settings, "covariate" in settings, alpha)
    result = metric.analyze_aggregates(aggregates(*control), aggregates(*treatment))
    return result.effect_size_ci_lower, result.effect_size_ci_upper


def peer(interval, traffic, sums, days):
    """Name an arm once it beats each of the others, at the level that ABTest gives a pair."""
    alpha, arms = 2 * DELTA / traffic.n_arms, range(traffic.n_arms)
    for day in days:
        today, leader = sums[day], 0
        for arm in arms[1:]:
            bounds = interval(traffic.settings, today[leader], today[arm], alpha)
            leader = arm if sum(bounds) > 0 else leader
        if len(arms) == 2:
            won = bounds[0] * bounds[1] > 0
        else:
            rivals = (today[arm] for arm in arms if arm != leader)
            won = all(interval(traffic.settings, x, today[leader], alpha)[0] > 0 for x in rivals)
        if won:
            return leader, today[:, 0].sum()
    return None, np.inf


def contestants(traffic, table):
    sums = running_sums(traffic, table)
    return {
        "ABTest": ours(traffic, table),
        "Race": race(traffic, table),
        "gbstats, sequential": peer(gbstats, traffic, sums, range(DAYS)),
        "tea-tasting, daily": peer(tea_tasting, traffic, sums, range(DAYS)),
        "tea-tasting, once": peer(tea_tasting, traffic, sums, [DAYS - 1]),
    }


def cell(traffic, results):
    if None in results:
        return "no ratios"
    wrong = np.mean([winner not in (None, traffic.best) for winner, _ in results])
    if traffic.best is None:
        return f"{wrong:.1%}"
    median = np.median([samples for _, samples in results])
    return f"{wrong:.1%}; " + (f"{median:,.0f}" if median < np.inf else "no verdict")


def main(runs=200):
    for row, (name, traffic) in enumerate(TRAFFIC.items()):
        rng = np.random.default_rng(row)
        results = [contestants(traffic, traffic.table(rng)) for _ in range(runs)]
        if row == 0:
            print("| Traffic |", " | ".join(results[0]), "|\n" + "|---" * 6 + "|")
        cells = [cell(traffic, [result[who] for result in results]) for who in results[0]]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
