"""A bandit routes jobs among servers of unknown speed, from Python, Cython, C and Numba.

Each server works through its own queue. A job earns 1 if it is finished within the deadline.
"""

import time

import numpy as np
import route_c
import route_cython
import route_numba

import fastbandit as fb

SPEEDS = np.array([0.5, 1.0, 4.0, 2.0])
DEADLINE = 1.0
JOBS = 200_000


def route_python(agent, speeds, arrivals, sizes, deadline, chosen):
    free_at, in_time = [0.0] * len(speeds), 0
    for job, (now, size) in enumerate(zip(arrivals, sizes, strict=True)):
        server = chosen[job] = agent.select()
        free_at[server] = max(free_at[server], now) + size / speeds[server]
        met = free_at[server] - now <= deadline
        agent.update(server, met)
        in_time += met
    return in_time


def main():
    rng = np.random.default_rng(0)
    arrivals, sizes = rng.exponential(0.5, JOBS).cumsum(), rng.exponential(1.0, JOBS)
    routers = {
        "Python": route_python,
        "Cython": route_cython.route,
        "C": route_c.route,
        "Numba": route_numba.route,
    }
    decisions = np.empty((len(routers), JOBS), np.int64)
    for (name, route), chosen in zip(routers.items(), decisions, strict=True):
        route(fb.Uniform(4), SPEEDS, arrivals[:1], sizes[:1], DEADLINE, chosen[:1])  # warm up
        agent, start = fb.ThompsonSampling(4, window=1000, seed=1), time.perf_counter()
        share = route(agent, SPEEDS, arrivals, sizes, DEADLINE, chosen) / JOBS
        cost = (time.perf_counter() - start) / JOBS
        print(f"{name:7} {share:.1%} of jobs in time, {cost * 1e9:4.0f} ns a job")
    assert (decisions == decisions[0]).all()
    print("All four made the same decisions.\n")

    agents = {"Thompson": fb.ThompsonSampling(4, window=1000), "uniform": fb.Uniform(4)}
    table = fb.compare(agents, route_cython.Servers(SPEEDS, 2.0, DEADLINE), 20_000, runs=20, seed=0)
    for name, reward in zip(table["agent"], table["reward"], strict=True):
        print(f"In fb.compare, {name} routing finishes {reward / 20_000:.1%} of jobs in time.")
    assert table["reward"][0] > table["reward"][1]


if __name__ == "__main__":
    main()
