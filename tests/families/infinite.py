import fastbandit as fb
from tests.families import Case

SETUPS = {
    "DTTTS": {
        "published": {},
        "arms": {"unplayed": "arms", "rule": "prob_best"},
        "pool": {"pool": 40},
        "capped": {"best_mean": 0.9, "rule": "posterior_mean"},
    },
    "HTTTS": {"": {"budget": 300}},
    "ISHA": {"": {"budget": 300}},
    "Hyperband": {"": {"max_resource": 27}},
    "SiRI": {"": {"budget": 300}},
}


def extremes(seed):
    """Nearly half of these arms have a mean of exactly 1, so an answer can be correct."""
    return fb.ReservoirBandit(0.002, 0.002, seed=seed)


class Reservoir(Case):
    def choose(self, agent, env):
        """The first arm out of a reservoir is number 0 whatever the seed, so look further on."""
        arm = [agent.select() for _ in range(3)][-1]
        return arm, (arm,)

    def play(self, agent, env, rounds):
        arms = []
        for _ in range(rounds):
            arms.append(agent.select())
            agent.update(arms[-1], env.pull(arms[-1]))
        return arms


def cases(cls):
    for name, options in SETUPS.get(cls.__name__, {}).items():
        yield Reservoir(
            f"{cls.__name__}-{name}".strip("-"),
            lambda seed, options=options: cls(**options, seed=seed),
            extremes,
            learns=False,
        )
