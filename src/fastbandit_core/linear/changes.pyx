"""Changes other than rewards: other arms, and merging."""

import copy

import numpy as np

from fastbandit_core.actor cimport require_built
from fastbandit_core.finite.arms cimport Arms, Places
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.batch cimport Batch, begin_batch
from fastbandit_core.linear.lesson cimport Lesson, check_additive, lesson_for
from fastbandit_core.linear.panel cimport Panel
from fastbandit_core.linear.scales cimport add_moments

from fastbandit_core import checks


def rearrange(Panel agent not None, plan):
    """`plan(names)` returns the new arms and, for each, its old position or -1."""
    require_built(agent)
    with agent.alone():
        arms, sources = plan(agent.names)
        agent.seat(Arms(arms), sources)


cdef private_copy(str name, item, type kind):
    """Other threads may go on updating the original."""
    if not isinstance(item, kind):
        wanted = "a PerArm" if kind is Panel else "a linear agent"
        raise TypeError(f"{name} must be {wanted}, got {checks.show(item)}")
    return copy.copy(item)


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
    cdef LinearAgent source = private_copy("other", other, LinearAgent)
    cdef LinearAgent start = (
        source.twin({}) if since is None else private_copy("since", since, LinearAgent)
    )
    check_earlier(start, source)
    cdef Lesson lesson = lesson_for(agent.posterior, source.posterior, start.posterior)
    cdef Batch batch
    with agent.lock:
        lesson.reorder(agent.reader.order_in(source.reader))
        batch = begin_batch(agent, lesson.cost, &agent.posterior.own.batch)
        with batch:
            agent.reader.learn_names(source.reader)
            lesson.teach(agent.posterior, &agent.rng, batch)


def merge_arms(Panel agent not None, other, since):
    require_built(agent)
    check_merge(agent, other, agent.model)
    cdef Panel source = private_copy("other", other, Panel), start
    cdef LinearAgent member, earlier
    cdef Lesson lesson
    cdef Batch batch
    cdef Py_ssize_t i
    cdef double cost = 0
    before, lessons = {}, []
    if since is not None:
        start = private_copy("since", since, Panel)
        check_earlier(start.model, source.model)
        before = dict(zip(start.names.listed(), start.agents))
    for label, member in zip(source.names.listed(), source.agents):
        earlier = before.get(label, source.model)
        lessons.append(lesson_for(agent.model.posterior, member.posterior, earlier.posterior))
    cdef Places places
    with agent.lock:
        places = agent.names.match("the other's arms", source.names)
        order = agent.reader.order_in(source.reader)
        for lesson in lessons:
            lesson.reorder(order)
            cost += lesson.cost
        batch = begin_batch(agent, cost, &agent.pool.batch)
        with batch:
            agent.reader.learn_names(source.reader)
            for lesson in lessons:
                add_moments(&agent.pool.rewards, lesson.rewards)
            for i, lesson in enumerate(lessons):
                member = agent.agents[places.at[i]]
                lesson.teach(member.posterior, &member.rng, batch)
            agent.follow_scale()
