"""Changes other than rewards: other arms, and merging."""

import numpy as np

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_change
from fastbandit_core.base.features cimport Reader
from fastbandit_core.linear.sufficient_stats cimport SufficientStats, check_additive, check_pupil, lesson_of
from fastbandit_core.linear.panel cimport Panel
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.numerics.moments cimport add_moments

from fastbandit_core.base import checks


def rearrange(Panel agent not None, plan):
    """`plan(names)` returns the new arms and, for each, its old position or -1."""
    require_built(agent)
    with agent.lock_for_change():
        arms, sources = plan(agent.names)
        agent.seat(Arms(arms), sources)


cdef checked(str name, item, type kind):
    if not isinstance(item, kind):
        wanted = "a PerArm" if kind is Panel else "a linear agent"
        raise TypeError(f"{name} must be {wanted}, got {checks.show(item)}")
    require_built(item)
    return item


cdef Reader names_in(FeatureAgent agent):
    cdef Reader names = Reader(agent.dim)
    names.learn_names(agent.reader)
    return names


cdef check_merge(agent, other, LinearAgent model):
    check_additive(model.posterior)
    if other is agent:
        raise ValueError("an agent cannot be merged with itself")


cdef check_earlier(LinearAgent since, LinearAgent other):
    if type(since) is not type(other) or not all(
        [np.array_equal(value, since.settings[name]) for name, value in other.settings.items()]
    ):
        raise ValueError("since must be an earlier state of the other agent: its settings differ")


def merge(LinearAgent agent not None, other, since):
    require_built(agent)
    check_merge(agent, other, agent)
    cdef LinearAgent source = checked("other", other, LinearAgent), start = None
    if since is not None:
        start = checked("since", since, LinearAgent)
        check_earlier(start, source)
    check_pupil(agent.posterior, source.posterior)
    if since is None and not (<Ridge> source.posterior).refits:
        start = source.clone({})  # its prior is among its rows
    cdef SufficientStats lesson
    with source.lock:
        lesson, names = lesson_of(source.posterior), names_in(source)
    if start is not None:
        with start.lock:
            earlier = lesson_of(start.posterior)
        lesson.take_out(earlier)
    cdef InterruptGuard batch
    with agent.lock:
        lesson.reorder(agent.reader.order_in(names))
        batch = guard_change(agent, lesson.cost, &agent.posterior.own.batch)
        with batch:
            agent.reader.learn_names(names)
            lesson.teach(agent.posterior, &agent.rng, batch)


cdef dict lessons_by_arm(Panel agent):
    """The caller holds its lock."""
    cdef LinearAgent member
    return {
        label: lesson_of(member.posterior)
        for label, member in zip(agent.names.listed(), agent.agents)
    }


def merge_arms(Panel agent not None, other, since):
    require_built(agent)
    check_merge(agent, other, agent.model)
    cdef Panel source = checked("other", other, Panel), start
    cdef LinearAgent member
    cdef SufficientStats lesson, first
    cdef InterruptGuard batch
    cdef Py_ssize_t i
    cdef double cost = 0
    if since is not None:
        start = checked("since", since, Panel)
        check_earlier(start.model, source.model)
    check_pupil(agent.posterior, source.posterior)
    with source.lock:
        arms, found, names = source.names, lessons_by_arm(source), names_in(source)
    before, first, lessons = {}, lesson_of(source.posterior), list(found.values())
    if since is not None:
        with start.lock:
            before = lessons_by_arm(start)
    for label, lesson in found.items():
        lesson.take_out(before.get(label, first))
    cdef ArmIndices places
    with agent.lock:
        places = agent.names.match("the other's arms", arms)
        order = agent.reader.order_in(names)
        for lesson in lessons:
            lesson.reorder(order)
            cost += lesson.cost
        batch = guard_change(agent, cost, &agent.pool.batch)
        with batch:
            agent.reader.learn_names(names)
            for lesson in lessons:
                add_moments(&agent.pool.rewards, lesson.rewards)
            for i, lesson in enumerate(lessons):
                member = agent.agents[places.at[i]]
                lesson.teach(member.posterior, &member.rng, batch)
            agent.follow_scale()
