"""The queueing simulator in Numba."""

import numba
import numpy as np

import fastbandit.integrations.numba  # noqa: F401 (lets agents into @njit functions)


@numba.njit(nogil=True, cache=True)
def route(agent, speeds, arrivals, sizes, deadline, chosen):
    free_at, in_time = np.zeros(len(speeds)), 0
    for job, now in enumerate(arrivals):
        server = chosen[job] = agent.select()
        free_at[server] = max(free_at[server], now) + sizes[job] / speeds[server]
        met = free_at[server] - now <= deadline
        agent.update(server, met)
        in_time += met
    return in_time
