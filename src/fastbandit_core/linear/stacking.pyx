"""The saved data of a PerArm's arms, whose number of arrays does not grow with the arms."""

import numpy as np

from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.base cimport branch

# The arms have different numbers of pending rows, so those lie end to end, with a count for each.
PENDING_ROWS, PENDING_COUNTS = "qr.pending_rows", "qr.pending_counts"


cdef dict data_of(LinearAgent agent):
    cdef SavedData saved = SavedData({"rng": agent.array("rng")})
    agent.posterior.export_data(saved)
    return saved.arrays


cdef export_arms(tuple agents, SavedData saved):
    arms = [data_of(agent) for agent in agents]
    for name in arms[0]:
        arrays = [arm[name] for arm in arms]
        if name == PENDING_ROWS:
            saved.put(PENDING_COUNTS, np.array([len(rows) for rows in arrays], np.int64))
            arrays = np.concatenate(arrays)
        saved.put(name, arrays)


cdef list split_pending_rows(LinearAgent agent, Py_ssize_t n_arms, SavedData saved):
    rows = saved.get(PENDING_ROWS, (-1, agent.dim + 1))
    counts = saved.get(PENDING_COUNTS, (n_arms,), np.int64)
    agent.require(PENDING_COUNTS, counts.min() >= 0 and sum(counts.tolist()) == len(rows))
    return np.split(rows, counts.cumsum()[:n_arms - 1])


cdef import_arms(tuple agents, SavedData saved):
    cdef LinearAgent agent = agents[0]
    cdef Py_ssize_t arm, n_arms = len(agents)
    stacked = {}
    for name, array in data_of(agent).items():
        if name == PENDING_ROWS:
            stacked[name] = split_pending_rows(agent, n_arms, saved)
        else:
            stacked[name] = saved.get(name, (n_arms, *array.shape), array.dtype)
    for arm, agent in enumerate(agents):
        arrays = {name: np.asarray(stack[arm]) for name, stack in stacked.items()}
        agent.array("rng")[...] = arrays["rng"]
        branch(&agent.rng, 0, &agent.sampler)
        agent.posterior.import_data(SavedData(arrays))
