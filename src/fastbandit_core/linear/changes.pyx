"""Changing the arms of a PerArm, and merging agents."""

import numpy as np

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.arm_posteriors cimport Arm
from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_change
from fastbandit_core.base.features cimport FeatureReader
from fastbandit_core.base.history cimport (
    record_merge, record_removals, refuse_repeats, segments_since
)
from fastbandit_core.linear.sufficient_stats cimport (
    SufficientStats, check_additive, check_compatible, stats_of
)
from fastbandit_core.linear.per_arm cimport PerArm
from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.moments cimport add_moments

from fastbandit_core.base import checks


def rearrange(PerArm agent not None, plan):
    """`plan(names)` returns the new arms and, for each, its old position or -1."""
    require_built(agent)
    with agent.lock_for_change():
        arms, sources = plan(agent.names)
        names = Arms(arms)
        record_removals(agent, sources)
        agent.set_arms(names, sources)


cdef checked(str name, item, type kind):
    if not isinstance(item, kind):
        wanted = "a PerArm" if kind is PerArm else "a linear agent"
        raise TypeError(f"{name} must be {wanted}, got {checks.show(item)}")
    require_built(item)
    return item


cdef FeatureReader names_in(FeatureAgent agent):
    cdef FeatureReader names = FeatureReader(agent.dim)
    names.adopt_names(agent.reader)
    return names


cdef check_earlier(LinearAgent since, LinearAgent other):
    if type(since) is not type(other) or not all(
        [np.array_equal(value, since.settings[name]) for name, value in other.settings.items()]
    ):
        raise ValueError("since must be an earlier state of the other agent: its settings differ")


def merge(LinearAgent agent not None, other, since):
    require_built(agent)
    check_additive(agent.posterior)
    cdef LinearAgent source = checked("other", other, LinearAgent), start = None
    if since is not None:
        start = checked("since", since, LinearAgent)
        check_earlier(start, source)
    check_compatible(agent.posterior, source.posterior)
    segments = segments_since(agent, other, since)
    if since is None and not (<RidgePosterior> source.posterior).refits:
        start = source.clone({})  # Its prior is among its rows, and must not count twice.
    cdef SufficientStats stats
    with source.lock:
        stats, names = stats_of(source.posterior), names_in(source)
    if start is not None:
        with start.lock:
            earlier = stats_of(start.posterior)
        stats.subtract(earlier)
    cdef InterruptGuard guard
    with agent.lock:
        stats.reorder(agent.reader.order_in(names))
        refuse_repeats(agent, segments)
        guard = guard_change(agent, stats.cost, &agent.pooled.guard)
        with guard:
            agent.reader.adopt_names(names)
            stats.merge_into(agent.posterior, &agent.rng, guard)
            record_merge(agent, segments)


cdef dict stats_by_arm(PerArm agent):
    """The caller holds its lock."""
    cdef Arm arm
    arms = zip(agent.names.listed(), agent.posteriors.arms)
    return {label: stats_of(arm.posterior) for label, arm in arms}


def merge_arms(PerArm agent not None, other, since):
    require_built(agent)
    check_additive(agent.posterior)
    cdef PerArm source = checked("other", other, PerArm), start
    cdef Arm arm
    cdef SufficientStats stats, first
    cdef InterruptGuard guard
    cdef Py_ssize_t i
    cdef double cost = 0
    if since is not None:
        start = checked("since", since, PerArm)
        check_earlier(start.posteriors.template, source.posteriors.template)
    check_compatible(agent.posterior, source.posterior)
    segments = segments_since(agent, other, since)
    with source.lock:
        arms, found, names = source.names, stats_by_arm(source), names_in(source)
    before, first, all_stats = {}, stats_of(source.posterior), list(found.values())
    if since is not None:
        with start.lock:
            before = stats_by_arm(start)
    for label, stats in found.items():
        stats.subtract(before.get(label, first))
    cdef ArmIndices positions
    with agent.lock:
        positions = agent.names.match("the other's arms", arms)
        order = agent.reader.order_in(names)
        refuse_repeats(agent, segments)
        for stats in all_stats:
            stats.reorder(order)
            cost += stats.cost
        guard = guard_change(agent, cost, &agent.pooled.guard)
        with guard:
            agent.reader.adopt_names(names)
            for stats in all_stats:
                add_moments(&agent.pooled.rewards, stats.rewards)
            for i, stats in enumerate(all_stats):
                arm = agent.posteriors.arms[positions.at[i]]
                stats.merge_into(arm.posterior, &arm.rng, guard)
            agent.posteriors.rescale_if_needed(&agent.rng)
            record_merge(agent, segments)
