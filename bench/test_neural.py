"""One neural Ensemble++ decision and update, beside the greedy network's and the baselines'."""

import pytest

import fastbandit as fb
from fastbandit import neural

ROUNDS, WARM_UP = 50, 150
SETUPS = {
    "defaults, d = 8": (8, lambda cls: cls(8, seed=0)),
    "defaults, d = 100": (100, lambda cls: cls(100, seed=0)),
    "defaults, binary, d = 30": (30, lambda cls: cls(30, binary=True, seed=0)),
    "paper, quadratic": (100, lambda cls: cls.paper(100, "quadratic", seed=0)),
    "paper, network": (100, lambda cls: cls.paper(100, "network", seed=0)),
}
# Ours may take at most 1.3 times the greedy network's time.
CONTESTANTS = {
    "fastbandit": (neural.EnsemblePlusPlus, None),
    "greedy network": (neural.Greedy, 1 / 1.3),
    "Ensemble+": (neural.EnsemblePlus, None),
    "EpiNet": (neural.EpiNet, None),
}


@pytest.mark.parametrize("contestant", CONTESTANTS)
@pytest.mark.parametrize("setup", SETUPS)
def test_round(race, setup, contestant):
    (dim, make), (cls, target) = SETUPS[setup], CONTESTANTS[contestant]
    agent, env = make(cls), fb.NetworkBandit(dim, seed=0)
    offers = [(env.features, env.pull(0)) for _ in range(ROUNDS)]

    def run():
        for features, reward in offers:
            agent.update(features[agent.select(features)], reward)

    while agent.count < WARM_UP:
        run()
    race(f"neural round: {setup}", contestant, run, ROUNDS, target=target, repeats=10)


@pytest.mark.parametrize(
    "cls", [fb.TabularHyperAgent, neural.HyperAgent, neural.HyperDQN, neural.DQN]
)
def test_deep_sea_step(race, cls):
    env = fb.DeepSea(50, seed=0)
    agent = cls(env.n_states, env.n_actions, seed=0)
    fb.play_episodes(agent, env, 3)
    race(
        f"DeepSea step: {cls.__name__}", "fastbandit", lambda: fb.play_episodes(agent, env, 4), 200
    )
