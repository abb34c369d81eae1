"""The probability that an arm is the best, on a grid that follows the posteriors.

With weights w at the nodes, each arm's density f and CDF F there, and P the product of all the F,
arm i is the best with probability sum(w f_i P / F_i). A reward changes one arm's row and P, in
O(nodes). The grid is laid again once P is too rough for it, or has mass beyond its ends.
"""

import numpy as np

from libc.math cimport exp, fabs

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.best_arm.tails cimport log_rival_probabilities
from fastbandit_core.finite.quadrature cimport (
    COLUMNS, TOP_TERMS, WHOLE, integrate_panels, panel_edges, panel_rule, probabilities_best
)
from fastbandit_core.models.beta cimport BetaPosterior
from fastbandit_core.models.posterior cimport NODES, DensityPeak
from fastbandit_core.numerics.kernels.table cimport kernels


cdef enum:
    DENSITY, CDF, INVERSE, HAZARD

cdef double MOST_OUTSIDE = 1e-9     # This much of the best arm's mass may lie beyond either end.
cdef double MOST_ROUGHNESS = 1e-6   # The top Legendre coefficients may be this large.
cdef double SMALL = 1e-8            # A smaller probability is integrated in log space.
cdef Py_ssize_t MOST_CELLS = 2**22  # The rows then take 130 MB.
cdef int PAUSE = 100
# A density that has been flushed to 0 takes over 400 rewards to matter again, so after this many
# recurrences a row is integrated afresh. That sheds their rounding too.
cdef double MOST_STEPS = 256


cdef class ProbabilityGrid(Stateful):
    def __cinit__(self, Posterior posterior not None, all_arms, double sign):
        self.posterior, self.all_arms, self.sign = posterior, all_arms, sign
        self.is_beta = isinstance(posterior, BetaPosterior)
        self.keep_count("is_laid", &self.is_laid, DERIVED)

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position
    ) except -1 nogil:
        cdef const double *product = product_for(self, arms, n)
        cdef Py_ssize_t last = self.n_nodes - 1
        cdef double result = 0 if product == NULL else integral(self, arms[position], product)
        # Below the grid, the arm could win with at most the probability that is left there.
        if result >= SMALL and result * self.weights[last] > 100 * product[last]:
            return min(result, 1.0)
        with gil:
            return by_quadrature(self, arms, n, position)

    cdef int probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef const double *product = product_for(self, arms, n)
        cdef Py_ssize_t i
        cdef double total = 0
        if product == NULL:
            return probabilities_best(self.posterior, arms, n, self.sign, out)
        for i in range(n):
            out[i] = integral(self, arms[i], product)
            total += out[i]
        for i in range(n):
            out[i] /= total
        return 0


cdef double by_quadrature(
    ProbabilityGrid grid, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position
) except -1:
    cdef double[::1] out = np.empty(n)
    probabilities_best(grid.posterior, arms, n, grid.sign, &out[0])
    cdef Py_ssize_t leader = np.argmax(out)
    if out[position] >= 100 * MOST_OUTSIDE or leader == position:
        return out[position]
    return exp(log_rival_probabilities(grid.posterior, arms, n, leader, grid.sign)[position])


cdef inline double integral(
    ProbabilityGrid grid, Py_ssize_t arm, const double *product
) noexcept nogil:
    cdef double result
    kernels.row_dots(&grid.rows[arm, <int> HAZARD, 0], 1, grid.n_nodes, product, &result)
    return result


cdef const double *product_for(
    ProbabilityGrid grid, const Py_ssize_t *arms, Py_ssize_t n
) except? NULL nogil:
    """Return the weights times these arms' CDFs, or NULL if the grid cannot integrate that."""
    cdef Py_ssize_t i, g
    if grid.is_being_laid or n == 1:  # Another thread can ask while NumPy runs in `lay_out`.
        return NULL
    if grid.pause > 0:
        grid.pause -= 1
        return NULL
    if not (grid.is_laid and grid.stale is not None and catch_up(grid)):
        with gil:
            grid.is_laid, grid.is_being_laid = False, True
            try:
                grid.is_laid = lay_out(grid)
            finally:
                grid.is_being_laid = False
            if not grid.is_laid:
                grid.pause = PAUSE
                return NULL
    if n == grid.all_arms.shape[0]:
        return &grid.product[0]
    grid.scratch[:] = grid.weights
    for i in range(n):
        for g in range(grid.n_nodes):
            grid.scratch[g] *= grid.rows[arms[i], <int> CDF, g]
    return &grid.scratch[0] if is_resolved(grid, &grid.scratch[0]) else NULL


cdef inline bint is_resolved(ProbabilityGrid grid, const double *product) noexcept nogil:
    cdef double top_terms[2]
    cdef Py_ssize_t last = grid.n_nodes - 1
    kernels.row_dots(&grid.tests[0, 0], 2, grid.n_nodes, product, top_terms)
    return (
        fabs(top_terms[0]) + fabs(top_terms[1]) < MOST_ROUGHNESS
        and fabs(product[0] - grid.weights[0]) < MOST_OUTSIDE * grid.weights[0]
        and product[last] < MOST_OUTSIDE * grid.weights[last]
    )


cdef bint catch_up(ProbabilityGrid grid) noexcept nogil:
    """Rewrite the stale rows, and return whether the grid still serves."""
    cdef Py_ssize_t arm
    if grid.stale.size == 0:
        return True
    while grid.stale.size > 0:
        arm = grid.stale.order[grid.stale.size - 1]
        if not ((grid.is_beta and step_row(grid, arm)) or integrate_row(grid, arm)):
            return False
        kernels.replace_cdf(&grid.rows[arm, 0, 0], grid.n_nodes, &grid.product[0])
        grid.stale.size -= 1
    return is_resolved(grid, &grid.product[0])


cdef bint step_row(ProbabilityGrid grid, Py_ssize_t arm) noexcept nogil:
    """Follow a Beta(a, b) through one success or failure, or return False if it had another change.

    With g the density of the log-odds, a success takes g / a from the CDF and multiplies g by
    x (a + b) / a. A failure adds g / b to the CDF and multiplies g by (1 - x) (a + b) / b.
    """
    cdef double *shapes = &grid.shapes[arm, 0]
    cdef double a = (<BetaPosterior> grid.posterior).a[arm]
    cdef double b = (<BetaPosterior> grid.posterior).b[arm]
    cdef bint failed = a == shapes[0]
    if not (shapes[2] < MOST_STEPS and (failed or b == shapes[1])):
        return False
    if not fabs((a - shapes[0]) + (b - shapes[1]) - 1) < 1e-9:
        return False
    cdef double share = 1 / shapes[failed], growth = (shapes[0] + shapes[1]) * share
    shapes[0], shapes[1], shapes[2] = a, b, shapes[2] + 1
    kernels.step_density(
        &grid.rows[arm, <int> DENSITY, 0], &grid.rows[arm, <int> CDF, 0], grid.n_nodes,
        &grid.points[failed, 0], grid.sign * (share if failed else -share), growth,
    )
    return True


cdef bint integrate_row(ProbabilityGrid grid, Py_ssize_t arm) noexcept nogil:
    """Write the arm's row from its density, or return False if the panels are too wide for it."""
    cdef DensityPeak peak = grid.posterior.peak(arm)
    cdef double centre = grid.sign * (grid.origin - peak.centre), width, roughness
    cdef double above = mass_beyond(grid, arm, &peak, centre, grid.edges[0]), edge, others
    cdef double *density = &grid.rows[arm, <int> DENSITY, 0]
    cdef double *cdf = &grid.rows[arm, <int> CDF, 0]
    cdef const double *sums
    cdef Py_ssize_t i, k
    if not (centre > grid.edges[0] and above < MOST_OUTSIDE):
        return False
    for i in range(grid.n_panels):
        edge = min(max(centre, grid.edges[i]), grid.edges[i + 1])
        # In a panel that is this wide, the nodes could miss the peak altogether.
        if grid.edges[i + 1] - grid.edges[i] > max(8 * peak.width, 4 * fabs(centre - edge)):
            if mass_beyond(grid, arm, &peak, centre, edge) > 1e-11:
                return False
        grid.posterior.log_density_ratios(
            arm, grid.sign * (centre - grid.edges[i]), grid.panels + i, density + NODES * i
        )
    for k in range(grid.n_nodes):
        density[k] += peak.log_height
    kernels.exps(density, grid.n_nodes)
    integrate_panels(density, grid.n_panels, &grid.sums[0, 0])
    for i in range(grid.n_panels):
        width, sums = grid.edges[i + 1] - grid.edges[i], &grid.sums[i, 0]
        # An error in this arm matters only as far as the other arms' CDFs let it win here.
        # While the grid is being laid those are not all in, but the sweep has just tested it.
        others = grid.product[NODES * i] * grid.rows[arm, <int> INVERSE, NODES * i]
        roughness = width * (fabs(sums[<int> TOP_TERMS]) + fabs(sums[<int> TOP_TERMS + 1]))
        if grid.is_laid and not roughness * others < MOST_ROUGHNESS * grid.weights[NODES * i]:
            return False
        for k in range(NODES):
            cdf[NODES * i + k] = (1 - above) - width * sums[k]
        above += width * sums[<int> WHOLE]
    if grid.is_beta:
        grid.shapes[arm, 0] = (<BetaPosterior> grid.posterior).a[arm]
        grid.shapes[arm, 1], grid.shapes[arm, 2] = (<BetaPosterior> grid.posterior).b[arm], 0
    return True


cdef inline double mass_beyond(
    ProbabilityGrid grid, Py_ssize_t arm, const DensityPeak *peak, double centre, double edge
) noexcept nogil:
    """A tail that falls at least as fast as 1 / x^2 holds no more than this."""
    cdef double log_ratio = grid.posterior.log_density_ratio(arm, grid.sign * (centre - edge))
    return fabs(centre - edge) * exp(peak.log_height + log_ratio) if log_ratio < -5 else 1


cdef bint lay_out(ProbabilityGrid grid) except -1:
    """Choose the panels and write every row. Return whether the result can be trusted."""
    cdef Py_ssize_t i, n_arms = grid.all_arms.shape[0]
    if 4 * NODES * n_arms > MOST_CELLS:
        return False
    origin, edges = panel_edges(grid.posterior, &grid.all_arms[0], n_arms, grid.sign)
    cdef Py_ssize_t n_panels = len(edges) - 1, n = NODES * n_panels
    if n * n_arms > MOST_CELLS:
        return False
    nodes, rule = panel_rule()
    widths = np.diff(edges)[:, None]
    steps = -grid.sign * widths * nodes
    tops = origin - grid.sign * np.array(edges[:n_panels])
    grid.origin, grid.edges, grid.n_panels, grid.n_nodes = origin, np.array(edges), n_panels, n
    grid.weights = weights = (widths * rule[0]).ravel()
    grid.tests = np.tile(rule[1:], n_panels) / weights
    grid.product, grid.scratch = weights.copy(), aligned(n)
    grid.sums = aligned((n_panels, <int> COLUMNS))
    grid.panel_memory = memory = aligned((n_panels, sizeof(QuadraturePanel) // sizeof(double)))
    memory[:, :NODES], grid.panels = steps, <QuadraturePanel *> address(memory)
    for i in range(n_panels):
        grid.posterior.prepare_panel(tops[i], grid.panels + i)
    if grid.is_beta:
        log_odds = (tops[:, None] + steps).ravel()
        grid.points = np.exp(-np.logaddexp(0, [-log_odds, log_odds]))
    rows = aligned((n_arms, 4, n))
    rows[:, <int> INVERSE] = 1
    grid.rows, grid.shapes = rows, aligned((n_arms, 3))
    grid.stale = Subset(n_arms, is_data=False)
    return catch_up(grid)
