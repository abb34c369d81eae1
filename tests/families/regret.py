import inspect

import fastbandit as fb
from tests.families import Case

LABELS = ["red", "green", "blue"]


def coins(seed):
    return fb.BernoulliBandit([0.2, 0.8, 0.3], seed=seed)


def noisy(seed):
    return fb.GaussianBandit([-2, 3, -1], seed=seed)


SETUPS = {
    "bernoulli": ({}, coins),
    "bounded": ({"model": fb.Bounded(-4, 4, clip=True)}, noisy),
    "gaussian": ({"model": fb.Gaussian(1.0)}, noisy),
    "student": ({"model": fb.Gaussian()}, noisy),
    "poisson": ({"model": fb.Poisson()}, coins),
    "discount": ({"discount": 0.995}, coins),
    "window": ({"window": 200}, coins),
}


class Weighted(Case):
    def loop(self, agent, rows):
        probabilities = dict(zip(agent.arms, agent.probabilities(), strict=True))
        for arm, reward in rows:
            agent.update(arm, reward, probabilities[arm])


def cases(cls):
    if not cls.__module__.startswith("fastbandit.regret"):
        return
    for name, (options, env) in SETUPS.items():
        unbounded = name in ("gaussian", "student", "poisson")
        if options.keys() <= inspect.signature(cls).parameters.keys() and not (
            unbounded and cls.__name__ == "EXP3"
        ):
            yield (Weighted if cls is fb.EXP3 else Case)(
                f"{cls.__name__}-{name}",
                lambda seed, options=options: cls(LABELS, **options, seed=seed),
                env,
                learns=cls.__name__ not in ("Greedy", "Uniform"),
            )
    if cls is fb.ThompsonSampling:  # with arms enough for a screen, and so for a lag
        yield Case(
            "ThompsonSampling-lagging",
            lambda seed: cls(12, discount=0.995, seed=seed),
            lambda seed: fb.BernoulliBandit([0.2, 0.8] + [0.05] * 10, seed=seed),
        )
