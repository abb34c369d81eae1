"""Learning from each arm's statistics in place of its rewards: a report's, or another agent's."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.models.posterior cimport Posterior, add_totals

from fastbandit_core.base import checks

cdef int64_t MAX_PULLS = 10**15  # below this a double counts exactly
cdef double LARGEST = checks.LARGEST


cdef struct Row:
    double count, total, spread


@cython.final
cdef class Report:
    cdef Row *rows
    cdef Arms names  # of the rows, if they are an agent's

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


cdef double checked_spread(Row *row, Py_ssize_t i, double variance, double widest) except -1:
    if row.count < 2:  # pandas gives NaN for a single reward
        return 0
    if not 0 <= variance <= LARGEST:
        checks.real(checks.place("variances", (i,)), variance, 0)
    # The slack is for variances that a report has rounded.
    if 0 <= widest and (row.count - 1) * variance > 1.05 * widest + 1e-9:
        place = checks.place("variances", (i,))
        raise ValueError(f"{place} is too large for rewards in the model's range")
    return (row.count - 1) * variance


def update(FiniteAgent agent not None, arms, counts, totals, variances):
    require_built(agent)
    cdef const double[::1] sizes, sums, squares
    cdef double low = agent.posterior.low, high = agent.posterior.high, widest = -1
    cdef ArmIndices places
    cdef Report report
    cdef Py_ssize_t i
    cdef Row *row
    if variances is None and agent.posterior.learns_noise:
        raise ValueError("Gaussian() learns the noise, so it needs the variances too")
    with agent.lock:
        places = agent.names.read("arms", arms)
        counts = agent.names.align("counts", counts, arms, places, False)
        totals = agent.names.align("totals", totals, arms, places, False)
        variances = agent.names.align("variances", variances, arms, places, False)
        sizes, sums = column("counts", counts, places.n), column("totals", totals, places.n)
        squares = None if variances is None else column("variances", variances, places.n)
        report = Report.__new__(Report, places.n)
        for i in range(places.n):
            row = &report.rows[i]
            row.count, row.total = sizes[i], sums[i]
            if not (0 <= row.count <= MAX_PULLS and row.count == <int64_t> row.count):
                place = checks.place("counts", (i,))
                checks.count(place, checks.real(place, row.count, 0, MAX_PULLS))
            if not fabs(row.total) <= LARGEST:
                checks.real(checks.place("totals", (i,)), row.total)
            if high < LARGEST:
                widest = (row.total - row.count * low) * (row.count * high - row.total)
                widest /= max(row.count, 1.0)
            row.spread = widest if squares is None else checked_spread(row, i, squares[i], widest)
        take(agent, places, report)


cdef Report report_of(str name, item):
    if not isinstance(item, FiniteAgent):
        raise TypeError(f"{name} must be a finite-arm agent, got {checks.show(item)}")
    cdef FiniteAgent agent = item
    cdef Posterior held
    cdef Report report
    cdef Py_ssize_t arm
    require_built(agent)
    if agent.stats.drift is not None:
        raise ValueError("the statistics of an agent that forgets do not add up")
    agent.permit_totals()
    with agent.lock:
        report = Report.__new__(Report, agent.n_arms)
        report.names, held = agent.names, agent.posterior
        for arm in range(agent.n_arms):
            report.rows[arm] = Row(
                agent.stats.counts[arm], held.totals[arm] + held.compensation[arm], held.m2[arm]
            )
    return report


cdef subtract(Report now, Report then, double low, double high):
    cdef ArmIndices places = then.names.match(None, now.names)
    cdef Py_ssize_t arm
    cdef double count, total, gap, slip, doubt
    cdef Row *row
    cdef Row before
    for arm in range(now.names.n):
        if places.at[arm] < 0:
            continue
        row, before = &now.rows[arm], then.rows[places.at[arm]]
        count = row.count - before.count
        if count < 0:
            raise ValueError("since must be an earlier state of the other agent")
        # The difference of two large totals may be rounded out of the range.
        total, slip = row.total - before.total, DBL_EPSILON * (fabs(row.total) + fabs(before.total))
        total = min(max(total if fabs(total) > slip else 0.0, count * low), count * high)
        gap = total / max(count, 1.0) - before.total / max(before.count, 1.0)
        doubt = DBL_EPSILON * (8 + count) * row.spread + 8 * slip * fabs(gap)
        row.spread -= before.spread + gap * gap * before.count * (count / max(row.count, 1.0))
        if row.spread <= doubt:  # or equal rewards would seem to have a tiny noise
            row.spread = 0
        row.count, row.total = count, total


def merge(FiniteAgent agent not None, other, since):
    require_built(agent)
    if other is agent:
        raise ValueError("an agent cannot be merged with itself")
    cdef Report report = report_of("other", other)
    cdef Posterior own = agent.posterior, theirs = (<FiniteAgent> other).posterior
    if theirs.low < own.low or theirs.high > own.high:
        raise ValueError(
            f"the other agent takes rewards in [{theirs.low:g}, {theirs.high:g}], "
            f"but this one only in [{own.low:g}, {own.high:g}]"
        )
    if since is not None:
        subtract(report, report_of("since", since), own.low, own.high)
    with agent.lock:
        take(agent, agent.names.match("the other's arms", report.names), report)


cdef take(FiniteAgent agent, ArmIndices arms, Report report):
    cdef Posterior posterior = agent.posterior
    cdef double low = posterior.low, high = posterior.high, pulls = 0, slack
    cdef double[2] span
    cdef Py_ssize_t i
    cdef Row row
    for i in range(arms.n):
        row = report.rows[i]
        pulls += row.count
        slack = 1e-12 * fabs(row.total)  # for a sum's rounding
        if not row.count * low - slack <= row.total <= row.count * high + slack:
            given = f"{row.count:.0f} rewards in [{low:g}, {high:g}]"
            raise ValueError(f"row {i}: {given} cannot sum to {row.total}")
    if pulls + agent.stats.rounds > MAX_PULLS:
        raise ValueError(f"an agent can count at most {MAX_PULLS:,} rewards")
    agent.permit_totals()
    for i in range(arms.n):
        row = report.rows[i]
        if row.count > 0:
            row.spread = max(row.spread, 0.0)
            if posterior.learns_noise:
                span[0] = row.total / row.count - sqrt(row.spread / row.count)
                span[1] = row.total / row.count + sqrt(row.spread / row.count)
                posterior.track_range(span, 2)
            add_totals(posterior, arms.at[i], row.count, row.total, row.spread)
            agent.stats.counts[arms.at[i]] += <int64_t> row.count
    agent.stats.rounds += <int64_t> pulls
    posterior.all_stale = True
    agent.reassess()
