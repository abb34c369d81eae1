"""Wrong verdicts while conversion rates move, and what a race costs when they do not."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report

DAYS = 60


class Traffic(NamedTuple):
    rates: tuple[float, ...]
    level: Callable[[int], float]  # This is the factor on all the rates, on each day from 0.
    visitors: int = 2000
    late_failures: bool = False  # If true, failures are reported a day after successes.


THREE = (0.10, 0.11, 0.09)
TRAFFIC = {
    "doubled on days 8 to 10": Traffic(THREE, lambda day: 2 if 7 <= day < 10 else 1),
    "halved on day 1": Traffic(THREE, lambda day: 0.5 if day == 0 else 1),
    "5 arms, tripled on days 15 to 18": Traffic(
        (0.05, 0.0525, 0.05, 0.045, 0.04), lambda day: 3 if 14 <= day < 18 else 1
    ),
    "failures a day late": Traffic(THREE, lambda day: 1, late_failures=True),
    "first 100 visitors at 0.3": Traffic((0.5, 0.6, 0.4), lambda day: 0.3 if day < 2 else 1, 50),
    "weekends 40% up": Traffic(THREE, lambda day: 1.4 if day % 7 >= 5 else 1),
    "rising 2% a day": Traffic(THREE, lambda day: 1.02**day),
    "falling 3% a day": Traffic((0.2, 0.22, 0.18, 0.2), lambda day: 0.97**day),
}


def play(agent: Any, traffic: Traffic, rng: np.random.Generator, days: int = DAYS) -> None:
    """Give the agent a batch a day, until it is done."""
    rates, late = np.array(traffic.rates), np.zeros(0, int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for day in range(days):
            arms = agent.select_many(traffic.visitors)
            bought = rng.random(len(arms)) < rates[arms] * traffic.level(day)
            if traffic.late_failures:
                agent.update_many(arms[bought], np.ones(bought.sum()))
                agent.update_many(late, np.zeros(len(late)))
                late = arms[~bought]
            else:
                agent.update_many(arms, bought)
            if agent.done:
                return


def outcomes(cls: Any, traffic: Traffic, runs: int, seed: int, **settings: Any) -> tuple[int, int]:
    """Count the runs that end on a wrong arm, and those that end at all."""
    rng, wrong, done = np.random.default_rng(seed), 0, 0
    for _ in range(runs):
        play(agent := cls(len(traffic.rates), **settings, seed=rng), traffic, rng)
        done += agent.done
        wrong += agent.done and traffic.rates[agent.recommend()] < max(traffic.rates)
    return wrong, done


def samples(agent: Any, draw: Callable[..., Any], batch: int, rng: np.random.Generator) -> int:
    """`draw(arms, rng)` gives the rewards, and any other arguments of `update_many`."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        while not agent.done:
            arms = agent.select_many(batch)
            agent.update_many(arms, **draw(arms, rng))
    return int(agent.counts.sum())


def revenue(rates: tuple[float, ...]) -> Callable[..., Any]:
    """Orders are log-normal, with a median of 40."""
    return lambda arms, rng: {
        "rewards": (rng.random(len(arms)) < np.take(rates, arms))
        * rng.lognormal(np.log(40), 0.6, len(arms))
    }


def with_covariate(correlation: float, is_given: bool) -> Callable[..., Any]:
    """Two arms' scores have means of 50 and 51, and a standard deviation of 10."""

    def draw(arms: Any, rng: np.random.Generator) -> dict[str, Any]:
        known = 50 + 10 * correlation * rng.standard_normal(len(arms))
        noise = 10 * np.sqrt(1 - correlation**2) * rng.standard_normal(len(arms))
        return {"rewards": known + noise + arms} | ({"predictions": known} if is_given else {})

    return draw


STEADY = [
    (0.10, 0.13),
    (0.10, 0.13, 0.09),
    (0.05, 0.07, 0.05, 0.045, 0.04),
    (0.10, 0.14, *np.linspace(0.07, 0.11, 8)),
    (0.14, *[0.10] * 9),
]


def run(options: Options) -> Report:
    runs, seed = 3 if options.quick else 200, options.seed
    errors: dict[str, list[Any]] = {"traffic": list(TRAFFIC)}
    for cls in fb.T3C, fb.TTTS, fb.Race:
        counts = np.array([outcomes(cls, traffic, runs, seed) for traffic in TRAFFIC.values()])
        errors[f"{cls.__name__} wrong"], errors[f"{cls.__name__} done"] = counts.T / runs

    def median(cls: Any, n_arms: int, model: fb.Model, draw: Callable[..., Any], batch: int) -> Any:
        rng = np.random.default_rng(seed)
        agents = (cls(n_arms, model, seed=rng) for _ in range(runs))
        return np.median([samples(agent, draw, batch, rng) for agent in agents])

    def ratio(rates: tuple[float, ...], batch: int) -> float:
        env = fb.BernoulliBandit(rates)
        race, t3c = (
            fb.identify(cls(len(rates)), env, 5 * runs, seed, options.n_jobs, batch=batch).samples
            for cls in (fb.Race, fb.T3C)
        )
        return float(np.median(race) / np.median(t3c))

    def revenue_ratio(rates: tuple[float, ...]) -> float:
        rest = len(rates), fb.Bounded(0, 200, clip=True), revenue(rates), 500
        return float(median(fb.Race, *rest) / median(fb.T3C, *rest))

    costs = {
        "arms": [len(rates) for rates in STEADY],
        "conversions, one at a time": [ratio(rates, 1) for rates in STEADY],
        "conversions, by 500": [ratio(rates, 500) for rates in STEADY],
        "revenue, by 500": [revenue_ratio(rates) for rates in STEADY],
    }
    correlations, scores = [0.5, 0.7, 0.9], fb.Bounded(0, 100, clip=True)
    plain = median(fb.Race, 2, scores, with_covariate(0, False), 50)
    savings = [
        median(fb.Race, 2, scores, with_covariate(r, True), 50) / plain for r in correlations
    ]

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "share of runs that stop on a wrong arm", "")
        rows = np.arange(len(TRAFFIC))
        for shift, name in (-0.2, "T3C"), (0, "TTTS"), (0.2, "Race"):
            ax.plot(errors[f"{name} wrong"], rows + shift, "o", label=name)
        ax.set_yticks(rows, list(TRAFFIC))
        ax.axvline(0.05, color="black", ls=":", label="delta")
        ax.invert_yaxis()
        ax.legend()

    tables = {
        f"Verdicts within {DAYS} days, at delta = 0.05": fb.Table(errors, [f"{runs:,} runs."]),
        "Race's median samples over T3C's, without drift": fb.Table(costs),
        "Race's median samples with predictions, over those without": fb.Table(
            {"correlation": correlations, "samples": savings}
        ),
    }
    return Report(tables, draw)
