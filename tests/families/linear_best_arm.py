import fastbandit as fb
from tests.families import Case
from tests.families.regret import LABELS

FEATURES = [[1, 0], [0, 1], [0.7, 0.4]]
SETUPS = {
    "default": {},
    "theorem": {"stopping": "theorem", "theta_bound": 3, "direction": "minimize", "epsilon": 0.1},
    "plain": {"greedy": False},
}


def world(seed):
    return fb.LinearBandit(FEATURES, [-1, 2], seed=seed)


def cases(cls):
    if not cls.__module__.startswith("fastbandit.linear_best_arm"):
        return
    for name, options in SETUPS.items():
        if name != "plain" or cls in (fb.LinearT3C, fb.LinearTTTS):
            yield Case(
                f"{cls.__name__}-{name}",
                lambda seed, options=options: cls(FEATURES, arms=LABELS, **options, seed=seed),
                world,
                learns=False,
            )
