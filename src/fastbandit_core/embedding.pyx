"""The C interface, over the methods that Python callers and the simulator use.

Arguments are checked here first, so that a bad one is reported without taking the GIL.
"""

from cpython.exc cimport PyErr_Clear
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport fabs

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.agent cimport LinearAgent

from fastbandit_core.base import checks

cdef double LARGEST = checks.LARGEST

# This is the C type of a step that may raise, which it does by setting an error and returning -1.
ctypedef Py_ssize_t (*Step)(Handle *, const void *) noexcept nogil


cdef const char *message(int code) noexcept nogil:
    if code == FASTBANDIT_NULL_POINTER:
        return "the agent or the features are missing"
    if code == FASTBANDIT_WRONG_KIND:
        return "this call is not one for this kind of agent"
    if code == FASTBANDIT_BAD_ARM:
        return "the arm is not one of the agent's positions"
    if code == FASTBANDIT_BAD_REWARD:
        return "the reward is not finite, or is outside the model's range"
    if code == FASTBANDIT_BAD_SHAPE:
        return "the features do not have the shape that the agent takes"
    if code == FASTBANDIT_BAD_FEATURES:
        return "a feature is not finite, or is too large"
    return "the agent refused the call" if code < 0 else "no error"


cdef int fail(int code) except -1 nogil:
    with gil:
        raise ValueError(message(code).decode())


cdef Handle *open_agent(item) except NULL:
    if not isinstance(item, Agent):
        raise TypeError(f"expected one of fastbandit's compiled agents, got {checks.show(item)}")
    require_built(item)
    if item._overridden:
        raise TypeError(f"compiled callers would skip {type(item).__name__}'s Python overrides")
    return <Handle *> item


cdef Py_ssize_t n_arms_of(Handle *agent) noexcept nogil:
    return FASTBANDIT_NULL_POINTER if agent == NULL else (<Agent> agent).form.n_options


cdef Py_ssize_t dim_of(Handle *agent) noexcept nogil:
    return FASTBANDIT_NULL_POINTER if agent == NULL else (<Agent> agent).form.dim


cdef int is_done(Handle *agent) noexcept nogil:
    return FASTBANDIT_NULL_POINTER if agent == NULL else (<Agent> agent).done != 0


cdef Py_ssize_t choose(Handle *agent, const Offer *offer) except -1 nogil:
    return (<Agent> agent).choose(offer)


cdef Py_ssize_t choose_row(Handle *agent, const Offer *offer) except -1 nogil:
    cdef Rows rows = Rows(offer.features, offer.n_options, False, False)
    cdef Py_ssize_t row = (<LinearAgent> agent).try_choice(rows)
    return row if row >= 0 else FASTBANDIT_BAD_FEATURES


cdef Py_ssize_t learn(Handle *agent, const Outcome *outcome) except -1 nogil:
    (<Agent> agent).learn(outcome)
    return (<Agent> agent).conclude()


cdef Py_ssize_t answer(Handle *agent, const void *_unused) except -1 nogil:
    return (<Agent> agent).answer()


cdef inline Py_ssize_t attempt(void *step, Handle *agent, const void *argument) noexcept nogil:
    cdef Py_ssize_t result = (<Step> step)(agent, argument)
    return result if result != -1 else refused()


cdef int refused() noexcept with gil:
    PyErr_Clear()
    return FASTBANDIT_REFUSED


cdef inline int check_plain(Handle *agent) noexcept nogil:
    if agent == NULL:
        return FASTBANDIT_NULL_POINTER
    cdef const Offer *form = &(<Agent> agent).form
    return 0 if form.dim == 0 and form.n_options > 0 else FASTBANDIT_WRONG_KIND


cdef inline int check_width(Handle *agent, const double *features, Py_ssize_t dim) noexcept nogil:
    if agent == NULL or features == NULL:
        return FASTBANDIT_NULL_POINTER
    if (<Agent> agent).form.dim == 0:
        return FASTBANDIT_WRONG_KIND
    return 0 if dim == (<Agent> agent).form.dim else FASTBANDIT_BAD_SHAPE


cdef inline int check_row(const double *row, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i, bad = 0
    for i in range(dim):
        bad += not fabs(row[i]) <= LARGEST
    return FASTBANDIT_BAD_FEATURES if bad else 0


cdef inline int deliver(
    Handle *agent, Py_ssize_t arm, double reward, const double *row
) noexcept nogil:
    cdef Py_ssize_t n_arms = (<Agent> agent).form.n_options
    cdef Outcome outcome = Outcome(arm, reward, 0, row)
    if n_arms > 0 and not 0 <= arm < n_arms:
        return FASTBANDIT_BAD_ARM
    if not (<Agent> agent).takes(reward):
        return FASTBANDIT_BAD_REWARD
    return attempt(<void *> learn, agent, &outcome)


cdef Py_ssize_t select_plain(Handle *agent) noexcept nogil:
    return check_plain(agent) or attempt(<void *> choose, agent, &(<Agent> agent).form)


cdef int update_plain(Handle *agent, Py_ssize_t arm, double reward) noexcept nogil:
    return check_plain(agent) or deliver(agent, arm, reward, NULL)


cdef Py_ssize_t recommend_plain(Handle *agent) noexcept nogil:
    return check_plain(agent) or attempt(<void *> answer, agent, NULL)


cdef Py_ssize_t select_rows(
    Handle *agent, const double *features, Py_ssize_t n_rows, Py_ssize_t dim
) noexcept nogil:
    cdef int code = check_width(agent, features, dim)
    if code:
        return code
    cdef Offer offer = (<Agent> agent).form
    offer.features = features
    if n_rows < 1 or (offer.shared and n_rows > 1):
        return FASTBANDIT_BAD_SHAPE
    if offer.shared:
        return check_row(features, dim) or attempt(<void *> choose, agent, &offer)
    offer.n_options = n_rows
    return attempt(<void *> choose_row, agent, &offer)


cdef int update_row(
    Handle *agent, Py_ssize_t arm, const double *row, Py_ssize_t dim, double reward
) noexcept nogil:
    return check_width(agent, row, dim) or check_row(row, dim) or deliver(agent, arm, reward, row)


table.version, table.agent, table.message = FASTBANDIT_API_VERSION, open_agent, message
table.n_arms, table.dim, table.done, table.recommend = n_arms_of, dim_of, is_done, recommend_plain
table.select, table.update = select_plain, update_plain
table.select_features, table.update_features = select_rows, update_row
api = PyCapsule_New(&table, FASTBANDIT_CAPSULE, NULL)


def address_for(agent):
    """Check the agent, and return the table's address, for callers that generate code."""
    open_agent(agent)
    return <size_t> &table


MESSAGES = tuple([message(-code).decode() for code in range(1 - FASTBANDIT_REFUSED)])
