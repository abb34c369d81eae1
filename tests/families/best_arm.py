import fastbandit as fb
from tests.families import Case
from tests.families.regret import LABELS, coins, noisy

SETUPS = {
    "bernoulli": ({"model": fb.Bernoulli()}, coins),
    "bounded": ({"model": fb.Bounded(-4, 4, clip=True)}, noisy),
    "gaussian": ({"model": fb.Gaussian(1.0)}, noisy),
    "student": ({"model": fb.Gaussian(), "direction": "minimize"}, noisy),
    "poisson": ({"model": fb.Poisson(), "direction": "minimize"}, coins),
}
ONLY = {fb.TTEI: ("gaussian", "student"), fb.Race: ("bernoulli", "bounded")}


def cases(cls):
    if not cls.__module__.startswith("fastbandit.best_arm"):
        return
    for name, (options, env) in SETUPS.items():
        if name in ONLY.get(cls, SETUPS):
            budget = [300] if cls is fb.SequentialHalving else []
            yield Case(
                f"{cls.__name__}-{name}",
                lambda seed, rest=budget, options=options: cls(LABELS, *rest, **options, seed=seed),
                env,
                learns=False,
            )
