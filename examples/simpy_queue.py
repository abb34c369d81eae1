"""A bandit routes jobs in a SimPy model. Each reward comes late, when its job is finished."""

import numpy as np
import simpy

import fastbandit as fb

SPEEDS = {"old": 0.5, "plain": 1.0, "fast": 4.0, "decent": 2.0}
DEADLINE = 1.0


def share_in_time(agent, duration=5000):
    world, rng, outcomes = simpy.Environment(), np.random.default_rng(0), []
    servers = {name: simpy.Resource(world) for name in SPEEDS}

    def job(size):
        name, arrived = agent.select(), world.now
        with servers[name].request() as turn:
            yield turn
            yield world.timeout(size / SPEEDS[name])
        outcomes.append(world.now - arrived <= DEADLINE)
        agent.update(name, outcomes[-1])

    def source():
        while True:
            yield world.timeout(rng.exponential(0.5))
            world.process(job(rng.exponential()))

    world.process(source())
    world.run(duration)
    return np.mean(outcomes)


if __name__ == "__main__":
    agent = fb.ThompsonSampling(list(SPEEDS), window=1000, seed=0)
    learned, blind = share_in_time(agent), share_in_time(fb.Uniform(list(SPEEDS), seed=0))
    print(f"Jobs in time: {learned:.1%} with Thompson sampling, {blind:.1%} at random.\n")
    print(agent.summary())
    assert learned > blind
