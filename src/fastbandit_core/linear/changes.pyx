"""Changing the arms of a PerArm, and merging agents."""

import numpy as np

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_change
from fastbandit_core.base.features cimport FeatureReader
from fastbandit_core.base.history cimport (
    record_merge, record_removals, refuse_repeats, segments_since
)
from fastbandit_core.linear.sufficient_stats cimport (
    FeatureStats, SufficientStats, check_additive, check_compatible, features_of, stats_of
)
from fastbandit_core.linear.per_arm cimport PerArm
from fastbandit_core.linear.ridge cimport RidgePosterior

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
    cdef FeatureStats features
    with source.lock:
        stats, names = stats_of(source.posterior, 0), names_in(source)
        features = features_of(source.posterior)
    if start is not None:
        with start.lock:
            earlier, earlier_features = stats_of(start.posterior, 0), features_of(start.posterior)
        stats.subtract(earlier)
        features.subtract(earlier_features)
    cdef InterruptGuard guard
    with agent.lock:
        order = agent.reader.order_in(names)
        stats.reorder(order)
        features.reorder(order)
        refuse_repeats(agent, segments)
        guard = guard_change(agent, stats.cost, &agent.posterior.guard)
        with guard:
            agent.reader.adopt_names(names)
            if stats.tally.count > 0:
                stats.merge_into(agent.posterior, 0, &agent.rng, guard)
                features.merge_into(agent.posterior, &agent.rng)
            record_merge(agent, segments)


cdef dict stats_by_arm(PerArm agent):
    """The caller holds its lock."""
    return {label: stats_of(agent.posterior, i) for i, label in enumerate(agent.names.listed())}


def merge_arms(PerArm agent not None, other, since):
    require_built(agent)
    check_additive(agent.posterior)
    cdef PerArm source = checked("other", other, PerArm), start
    cdef FeatureStats features, earlier_features
    cdef SufficientStats stats, first
    cdef InterruptGuard guard
    cdef Py_ssize_t i
    cdef double cost = 0
    if since is not None:
        start = checked("since", since, PerArm)
        check_earlier(start.template, source.template)
    check_compatible(agent.posterior, source.posterior)
    segments = segments_since(agent, other, since)
    with source.lock:
        arms, found, names = source.names, stats_by_arm(source), names_in(source)
        features = features_of(source.posterior)
    before, first, all_stats = {}, stats_of(source.template.posterior, 0), list(found.values())
    earlier_features = features_of(source.template.posterior)
    if since is not None:
        with start.lock:
            before, earlier_features = stats_by_arm(start), features_of(start.posterior)
    features.subtract(earlier_features)
    for label, stats in found.items():
        stats.subtract(before.get(label, first))
    cdef ArmIndices positions
    with agent.lock:
        positions = agent.names.match("the other's arms", arms)
        order = agent.reader.order_in(names)
        refuse_repeats(agent, segments)
        features.reorder(order)
        for stats in all_stats:
            stats.reorder(order)
            cost += stats.cost
        guard = guard_change(agent, cost, &agent.posterior.guard)
        with guard:
            agent.reader.adopt_names(names)
            for i, stats in enumerate(all_stats):
                stats.merge_into(agent.posterior, positions.at[i], &agent.rng, guard)
            if any([stats.tally.count for stats in all_stats]):
                features.merge_into(agent.posterior, &agent.rng)
            record_merge(agent, segments)
