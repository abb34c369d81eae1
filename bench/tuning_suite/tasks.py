"""The tasks and their budgets. The default method was tuned on the development half alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.tuning_suite import functions, models

HALVES = {
    "development": {
        "SVM, wine": (models.SVM_WINE, 25),
        "SVM, digits": (models.SVM_DIGITS, 80),
        "Tree, cancer": (models.TREE_CANCER, 60),
        "MLP, digits": (models.MLP_DIGITS, 50),
        "Branin": (functions.BRANIN, 40),
        "Rosenbrock": (functions.ROSENBROCK, 80),
        "Hartmann 6": (functions.HARTMANN_6, 100),
        "Ackley, mixed": (functions.ACKLEY, 150),
    },
    "held-out": {
        "SVM, cancer": (models.SVM_CANCER, 50),
        "Neighbours, digits": (models.KNN_DIGITS, 40),
        "Boosting, diabetes": (models.BOOSTING_DIABETES, 80),
        "Kernel ridge, diabetes": (models.RIDGE_DIABETES, 25),
        "Hartmann 3": (functions.HARTMANN_3, 30),
        "Styblinski-Tang": (functions.STYBLINSKI_TANG, 100),
        "Training, mixed": (functions.TRAINING, 70),
        "Levy": (functions.LEVY, 200),
    },
}
MODEL_NOISE = 0.03  # in accuracy or R squared
FUNCTION_NOISE = 0.1  # of a random configuration's median shortfall


@dataclass
class Task:
    name: str
    space: dict[str, Any]
    shortfall: Any  # params -> the true distance from the best score
    budget: int
    is_model: bool
    typical: float  # the median shortfall of a random configuration

    def objective(self, noisy, seed):
        """A loss to minimise."""
        noise = noisy * (MODEL_NOISE if self.is_model else FUNCTION_NOISE * self.typical)
        rng = np.random.default_rng([seed, 1])
        return lambda params: self.shortfall(params) + noise * rng.normal()


def draw(space, n, rng):
    columns = [
        [law[i] for i in rng.integers(len(law), size=n)]
        if isinstance(law, list)
        else law.rvs(n, random_state=rng).tolist()
        for law in space.values()
    ]
    return [dict(zip(space, row, strict=True)) for row in zip(*columns, strict=True)]


def load(half, cache: Path):
    cache.mkdir(parents=True, exist_ok=True)
    for name, (source, budget) in HALVES[half].items():
        path = cache / f"{name}.npy"
        if not path.exists():
            np.save(path, source.tabulate())
        shortfall = source.shortfall(np.load(path))
        typical = np.median([*map(shortfall, draw(source.space, 500, np.random.default_rng(0)))])
        is_model = isinstance(source, models.Tabulated)
        yield Task(name, source.space, shortfall, budget, is_model, typical)
