"""`fastbandit demo`: the three headline methods, measured on this machine."""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import fastbandit as fb

T = TypeVar("T")


def _timed(study: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return study(), time.perf_counter() - start


def _speed(rounds: int, seconds: float) -> str:
    return f"{rounds:,} decisions in {seconds:.2f} s: {seconds / rounds * 1e9:,.0f} ns each.\n"


def _earn() -> None:
    print("1. Earn while learning: ten arms that pay with chances 0.09, 0.18, ..., 0.9.")
    agents = {
        "Thompson sampling": fb.ThompsonSampling(10),
        "epsilon-greedy": fb.EpsilonGreedy(10),
        "greedy": fb.Greedy(10),
    }
    env, horizon, runs = fb.BernoulliBandit(0.09 * np.arange(1, 11)), 10_000, 300
    table, seconds = _timed(lambda: fb.compare(agents, env, horizon, runs, seed=0))
    print(table, _speed(len(agents) * horizon * runs, seconds), sep="\n")


def _find() -> None:
    print("2. Find the best: five arms with chances 0.5, 0.45, 0.43, 0.4, 0.3; at most 5% wrong.")
    env, runs = fb.BernoulliBandit([0.5, 0.45, 0.43, 0.4, 0.3]), 200
    agents = {"T3C": fb.T3C(5), "even split": fb.RoundRobin(5)}
    found, seconds = _timed(lambda: [fb.identify(a, env, runs, seed=0) for a in agents.values()])
    columns = {
        "agent": list(agents),
        "samples": [result.samples.mean() for result in found],
        "right": [f"{result.correct.sum()} of {runs}" for result in found],
    }
    rounds = sum(int(result.samples.sum()) for result in found)
    print(fb.Table(columns), _speed(rounds, seconds), sep="\n")


def _generalise() -> None:
    print("3. Choose by features: 100 options with 20 features each, and a linear reward.")
    agents = {
        "exact Thompson": fb.LinearTS(20, sigma=1, prior_variance=1),
        "Ensemble++": fb.EnsemblePlusPlus(20, sigma=1, prior_variance=1),
        "greedy": fb.LinearGreedy(20, sigma=1, prior_variance=1),
    }
    env, horizon, runs = fb.LinearBandit.random(20, 100), 2000, 100
    table, seconds = _timed(lambda: fb.compare(agents, env, horizon, runs, seed=0))
    print(table, _speed(len(agents) * horizon * runs, seconds), sep="\n")


def run() -> None:
    print(f"fastbandit {fb.__version__}, {fb.instruction_set} kernels, one thread.")
    print("Regret is the reward lost against always choosing the best.\n")
    _earn()
    _find()
    _generalise()
