"""The instances and the rules of the experiments on linear best-arm identification."""

from functools import partial
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit._typing import Floats
from fastbandit.reproduce import Options

PAPER: dict[str, Any] = {"stopping": "heuristic", "ridge": 1}  # as in the published experiments
RULES: dict[str, Any] = {
    "LinearT3C": fb.LinearT3C,
    "LinearTTTS": fb.LinearTTTS,
    "LinGapE": fb.LinGapE,
    "LinGame": fb.LinGame,
    "LinGameC": fb.LinGameC,
    "XYStatic": fb.XYStatic,
    "GOptimal": fb.GOptimal,
    "uniform": fb.FixedDesign,
    "plain LinearT3C": partial(fb.LinearT3C, greedy=False),
}


def hard(dim: int, angle: float, scale: float) -> tuple[Floats, Floats]:
    """The axes, and one more arm at an angle to the first, which is the best."""
    axes = np.eye(dim)
    return np.vstack([axes, np.cos(angle) * axes[0] + np.sin(angle) * axes[1]]), scale * axes[0]


def sphere(dim: int, seed: int, n_arms: int = 20) -> tuple[Floats, Floats]:
    """Random unit vectors; the weights lie just off one of the closest two, towards the other."""
    features = np.random.default_rng([seed, dim]).normal(size=(n_arms, dim))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    cosines = features @ features.T - 2 * np.eye(n_arms)
    first, second = features[list(divmod(int(cosines.argmax()), n_arms))]
    return features, first + 0.01 * (second - first)


def study(agent: Any, theta: Floats, runs: int, options: Options) -> fb.Identification:
    world = fb.LinearBandit(agent.features, theta)
    return fb.identify(agent, world, runs, options.seed, options.n_jobs)


def figures(result: fb.Identification) -> dict[str, Any]:
    return {
        "samples": result.samples.mean(),
        "error": result.samples.std(ddof=1) / np.sqrt(len(result.samples)),
        "wrong": int((~result.correct).sum()),
    }


def table(rows: list[dict[str, Any]], notes: list[str]) -> fb.Table:
    return fb.Table({name: [row[name] for row in rows] for name in rows[0]}, notes)
