"""Learning from each arm's statistics in place of its rewards: a report's, or another agent's."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.whole_batches cimport change_whole
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.history cimport record_merge, refuse_repeats, segments_since
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.moments cimport Moments, subtract_moments

from fastbandit_core.base import checks

cdef int64_t MAX_PULLS = 10**15  # A double counts exactly up to here.
cdef double LARGEST = checks.LARGEST


cdef struct Row:
    double count, total
    double m2  # This is the sum of squared deviations from the mean.


@cython.final
cdef class Report:
    """The statistics of some arms, with a row for each."""

    cdef Row *rows
    cdef Arms names  # These are the rows' arms, if the rows came from an agent.

    def __cinit__(self, Py_ssize_t n):
        self.rows = <Row *> PyMem_Malloc((n + 1) * sizeof(Row))
        if self.rows == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.rows)


cdef const double[::1] column(str name, values, Py_ssize_t n):
    array = checks.numbers(name, values, 1)
    if len(array) != n:
        raise ValueError(f"there are {n} arms but {len(array)} {name}")
    return array


cdef double checked_m2(Row *row, Py_ssize_t i, double variance, double max_m2) except -1:
    if row.count < 2:  # For a single reward, pandas gives a variance of NaN.
        return 0
    if not 0 <= variance <= LARGEST:
        checks.real(checks.place("variances", (i,)), variance, 0)
    # The slack is for variances that a report has rounded.
    if 0 <= max_m2 and (row.count - 1) * variance > 1.05 * max_m2 + 1e-9:
        place = checks.place("variances", (i,))
        raise ValueError(f"{place} is too large for rewards in the model's range")
    return (row.count - 1) * variance


def update(FiniteAgent agent not None, arms, counts, totals, variances):
    require_built(agent)
    cdef const double[::1] sizes, sums, squares
    cdef double low = agent.posterior.low, high = agent.posterior.high, max_m2 = -1
    cdef ArmIndices positions
    cdef Report report
    cdef Py_ssize_t i
    cdef Row *row
    if variances is None and agent.posterior.learns_noise:
        raise ValueError("Gaussian() learns the noise, so it needs the variances too")
    with agent.lock:
        positions = agent.names.read("arms", arms)
        counts = agent.names.align("counts", counts, arms, positions, False)
        totals = agent.names.align("totals", totals, arms, positions, False)
        variances = agent.names.align("variances", variances, arms, positions, False)
        sizes, sums = column("counts", counts, positions.n), column("totals", totals, positions.n)
        squares = None if variances is None else column("variances", variances, positions.n)
        report = Report.__new__(Report, positions.n)
        for i in range(positions.n):
            row = &report.rows[i]
            row.count, row.total = sizes[i], sums[i]
            if not (0 <= row.count <= MAX_PULLS and row.count == <int64_t> row.count):
                place = checks.place("counts", (i,))
                checks.count(place, checks.real(place, row.count, 0, MAX_PULLS))
            if not fabs(row.total) <= LARGEST:
                checks.real(checks.place("totals", (i,)), row.total)
            if high < LARGEST:
                max_m2 = (row.total - row.count * low) * (row.count * high - row.total)
                max_m2 /= max(row.count, 1.0)
            row.m2 = max_m2 if squares is None else checked_m2(row, i, squares[i], max_m2)
        learn_report(agent, positions, report)


cdef learn_report(FiniteAgent agent, ArmIndices arms, Report report):
    def learn(FiniteAgent learner, guard):
        add_report(learner, arms, report)
        learner.reassess()

    change_whole(agent, arms.n, &agent.stats.rounds, learn)


cdef Report report_of(str name, item):
    if not isinstance(item, FiniteAgent):
        raise TypeError(f"{name} must be a finite-arm agent, got {checks.show(item)}")
    cdef FiniteAgent agent = item
    cdef Report report
    cdef Py_ssize_t arm
    require_built(agent)
    if agent.stats.drift is not None:
        raise ValueError("the statistics of an agent that forgets do not add up")
    agent.permit_totals()
    with agent.lock:
        report = Report.__new__(Report, agent.n_arms)
        report.names = agent.names
        for arm in range(agent.n_arms):
            agent.read_totals(arm, <double *> &report.rows[arm])
    return report


cdef inline Moments moments_of(Row row) noexcept:
    return Moments(row.count, row.total / max(row.count, 1.0), row.m2)


cdef subtract(Report now, Report then, double low, double high):
    cdef ArmIndices positions = then.names.match(None, now.names)
    cdef Py_ssize_t arm
    cdef double total
    cdef Moments rest
    cdef Row row, before
    for arm in range(now.names.n):
        if positions.at[arm] < 0:
            continue
        row, before = now.rows[arm], then.rows[positions.at[arm]]
        if row.count < before.count:
            raise ValueError("since must be an earlier state of the other agent")
        rest = subtract_moments(moments_of(row), moments_of(before))
        # Subtracting the totals keeps whole numbers exact, but may round others out of the range.
        total = row.total - before.total if rest.mean != 0 else 0
        total = min(max(total, rest.weight * low), rest.weight * high)
        now.rows[arm] = Row(rest.weight, total, rest.m2)


def merge(FiniteAgent agent not None, other, since):
    require_built(agent)
    cdef Report report = report_of("other", other)
    cdef Posterior own = agent.posterior, theirs = (<FiniteAgent> other).posterior
    if theirs.low < own.low or theirs.high > own.high:
        raise ValueError(
            f"the other agent takes rewards in [{theirs.low:g}, {theirs.high:g}], "
            f"but this one only in [{own.low:g}, {own.high:g}]"
        )
    if since is not None:
        subtract(report, report_of("since", since), own.low, own.high)
    segments = segments_since(agent, other, since)
    cdef ArmIndices positions
    with agent.lock:
        positions = agent.names.match("the other's arms", report.names)
        refuse_repeats(agent, segments)
        add_report(agent, positions, report)
        record_merge(agent, segments)
        agent.reassess()


cdef add_report(FiniteAgent agent, ArmIndices arms, Report report):
    """Add all the rows or none. `reassess` must follow, and may raise a warning."""
    cdef Posterior posterior = agent.posterior
    cdef double low = posterior.low, high = posterior.high, pulls = 0, slack
    cdef double[2] span
    cdef Py_ssize_t i
    cdef Row row
    for i in range(arms.n):
        row = report.rows[i]
        pulls += row.count
        slack = 1e-12 * fabs(row.total)  # The total may have been rounded.
        if not row.count * low - slack <= row.total <= row.count * high + slack:
            given = f"{row.count:.0f} rewards in [{low:g}, {high:g}]"
            raise ValueError(f"row {i}: {given} cannot sum to {row.total}")
    if pulls + agent.stats.rounds > MAX_PULLS:
        raise ValueError(f"an agent can count at most {MAX_PULLS:,} rewards")
    agent.permit_totals()
    for i in range(arms.n):
        row = report.rows[i]
        if row.count > 0:
            row.m2 = max(row.m2, 0.0)
            if posterior.learns_noise:
                span[0] = row.total / row.count - sqrt(row.m2 / row.count)
                span[1] = row.total / row.count + sqrt(row.m2 / row.count)
                posterior.track_range(span, 2)
            agent.add_totals(arms.at[i], row.count, row.total, row.m2)
    posterior.all_stale = True
