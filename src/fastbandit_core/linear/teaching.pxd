from fastbandit_core.agent cimport Agent
from fastbandit_core.linear.features cimport Rows
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport Pool


cdef enum:
    SLOW = 1000000000  # a cost from which refits are foreseen, so that Ctrl-C can undo them


# Teach an agent checked rows, under its lock. Row i is for posteriors[arms[i]], or with `arms` NULL
# for the only one. `stall` is the cost of refits that no one posterior can foresee.
cdef take_batch(
    Agent agent, Pool *pool, list posteriors, const Py_ssize_t *arms, Rows rows,
    const double *rewards, double stall,
)


cdef inline double stall_of(
    LinearPosterior posterior, const double *x, double y, Py_ssize_t n
) noexcept:
    """The cost of a slow refit that this row, as one of n, is likely to bring; or 0."""
    cdef bint stalls = posterior.refit_cost > SLOW and posterior.nears_refit(x, y, n)
    return posterior.refit_cost if stalls else 0
