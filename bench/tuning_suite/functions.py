"""Test functions, each less its least value."""

import numpy as np
from scipy import stats


class Function:
    def __init__(self, shortfall, space):
        self.function, self.space = shortfall, space

    def tabulate(self):
        return np.empty(0)

    def shortfall(self, table):
        return lambda params: float(self.function(*(params[name] for name in self.space)))


def box(*ranges):
    return {f"x{i}": stats.uniform(low, high - low) for i, (low, high) in enumerate(ranges)}


def branin(x, y):
    bowl = (y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10 - 5 / (4 * np.pi)


def hartmann(rates, centres, depth):
    rates, centres = np.array(rates), np.array(centres) / 1e4
    return lambda *x: depth - [1, 1.2, 3, 3.2] @ np.exp(-(rates * (x - centres) ** 2).sum(axis=1))


def rosenbrock(*x):
    x = np.array(x)
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def ackley(*x):
    """The last two arguments are letters that stand for numbers."""
    x = np.array([*x[:-2], *({"a": 4, "b": 0, "c": -2, "d": 7}[letter] for letter in x[-2:])])
    bowl = 20 - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
    return bowl + np.e - np.exp(np.mean(np.cos(2 * np.pi * x)))


def levy(*x):
    w = 1 + (np.array(x) - 1) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + last


def styblinski_tang(*x):
    x = np.array(x)
    return np.sum((x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142)


def training(optimiser, rate, decay, layers, batch, dropout, unused):
    """A made-up loss in which the best rate depends on the optimiser and the batch size."""
    best_rate, floor = {"sgd": (-1, 0.05), "adam": (-3, 0), "rmsprop": (-3.5, 0.12)}[optimiser]
    miss = np.log10(rate) - best_rate - 0.5 * np.log10(batch / 64)
    fit = 0.15 * miss**2 if miss < 1.2 else 2  # too high a rate diverges
    size = 0.02 * (layers - 5) ** 2 + 0.02 * abs(np.log2(batch / 64))
    restraint = 0.03 * (np.log10(decay) + 4) ** 2 + (dropout - 0.04 * layers) ** 2
    return floor + fit + size + restraint


BRANIN = Function(branin, box((-5, 10), (0, 15)))
HARTMANN_3 = Function(
    hartmann(
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
        3.86278,
    ),
    box(*[(0, 1)] * 3),
)
HARTMANN_6 = Function(
    hartmann(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
        3.32237,
    ),
    box(*[(0, 1)] * 6),
)
ROSENBROCK = Function(rosenbrock, box(*[(-2, 2)] * 4))
ACKLEY = Function(
    ackley,
    box(*[(-5, 10)] * 4)
    | {"i": stats.randint(-5, 11), "j": stats.randint(-10, 4)}
    | {"p": list("abcd"), "q": list("abcd")},
)
LEVY = Function(levy, box(*[(-10, 10)] * 10))
STYBLINSKI_TANG = Function(styblinski_tang, box(*[(-5, 5)] * 5))
TRAINING = Function(
    training,
    {
        "optimiser": ["sgd", "adam", "rmsprop"],
        "rate": stats.loguniform(1e-6, 1),
        "decay": stats.loguniform(1e-7, 0.1),
        "layers": stats.randint(1, 9),
        "batch": [16, 32, 64, 128, 256, 512],
        "dropout": stats.uniform(0, 0.7),
        "unused": stats.uniform(0, 1),
    },
)
