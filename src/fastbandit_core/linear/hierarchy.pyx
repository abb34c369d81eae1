"""The hierarchical model of the default prior, fitted by the method of moments."""

from libc.math cimport hypot, sqrt

cdef double GUESS_DOF = 2    # Before any fit, the rewards' variance counts for this many rows.
cdef double EVENTS = 3       # What the arms have in common counts for this many events in each.
cdef double SIGNIFICANT = 2  # Evidence counts only beyond this many standard errors.
cdef double SIGNAL = 10      # Before any evidence, the slopes' variance is this times the rewards'.
cdef double FEW_ROWS = 10    # With under this many rows to a feature, the draws are narrowed.


cdef Evidence evidence_of(
    const Moments *rewards, double residual, double rank, bint centred
) noexcept nogil:
    cdef double dof = rewards.weight - rank, rows = rewards.weight - centred
    if dof <= 0 or rows <= 0:
        return Evidence(residual, 0, 0, 0)
    cdef double squares = rewards.m2 + (0 if centred else rewards.weight * rewards.mean**2)
    cdef double variance = squares / rows, n_slopes = max(rank - centred, 0.0)
    cdef double excess = dof * variance - residual if n_slopes > 0 else 0
    return Evidence(residual, dof, excess, variance * sqrt(2 * n_slopes * dof / rows))


cdef void add_evidence(Evidence *total, Evidence more) noexcept nogil:
    total.residual += more.residual
    total.dof += more.dof
    total.excess += more.excess
    total.excess_sd = hypot(total.excess_sd, more.excess_sd)


cdef inline double proven_signal(Evidence evidence) noexcept nogil:
    return max(evidence.excess - SIGNIFICANT * evidence.excess_sd, 0.0) / (evidence.dof + 1)


cdef inline double rows_per_event(const Tally *tally) noexcept nogil:
    """For rare clicks this is 1 / their rate, and for normal rewards about 10."""
    cdef double mean = tally.rewards.mean
    cdef double farthest = max(tally.greatest - mean, mean - tally.least)
    cdef double ratio = farthest * farthest / default_noise_variance(&tally.rewards)
    return max(min(ratio, tally.rewards.weight), 1.0)


cdef double rows_for_pool(const Tally *tally) noexcept nogil:
    return EVENTS * rows_per_event(tally)


cdef Pool pool_of(const Tally *tally, Evidence total, double sigma, bint centred) noexcept nogil:
    cdef double guess = default_noise_variance(&tally.rewards)
    cdef double noise = sigma * sigma or (
        (total.residual + GUESS_DOF * guess) / (total.dof + GUESS_DOF)
    )
    cdef double scale = reward_scale(&tally.rewards, sigma)
    if centred:
        scale = max(variance_of(&tally.rewards), noise)
    # The slopes keep as much variance as could have gone unnoticed, and more while rows are few.
    cdef double few = FEW_ROWS * (1 + (total.excess_sd / scale) ** 2 / 2)
    cdef double share = few / (few + total.dof)
    cdef double unproven = (SIGNAL * share + SIGNIFICANT * (1 - share)) * scale / (total.dof + 1)
    cdef double level = tally.rewards.mean if centred else 0
    cdef double signal = proven_signal(total) + unproven
    if not centred:  # The slopes must also make up a level, which may take large weights.
        signal = max(signal, SIGNAL * noise)
    return Pool(noise, level, 0, signal, rows_per_event(tally))


cdef double squared_departure(const Pool *pool, const Moments *rewards) noexcept nogil:
    """As in Bernstein's inequality, the margin allows for one extreme reward as well."""
    if rewards.weight <= 0:
        return 0
    cdef double margin = (SIGNIFICANT * sqrt(rewards.weight) + sqrt(pool.rows_per_event))
    margin *= sqrt(pool.noise_variance) / rewards.weight
    return max(abs(rewards.mean - pool.level) - margin, 0.0) ** 2


cdef Prior prior_of_arm(
    const Pool *pool, const Moments *rewards, Evidence own, double sigma, double n_slopes
) noexcept nogil:
    cdef double pool_rows = EVENTS * pool.rows_per_event
    cdef double noise = sigma * sigma or (
        (own.residual + pool_rows * pool.noise_variance) / (own.dof + pool_rows)
    )
    cdef double spread = max(pool.spread, squared_departure(pool, rewards))
    cdef double signal = max(pool.signal, proven_signal(own))
    cdef double level_variance = noise / pool_rows + spread + signal * min(max(n_slopes, 0.0), 1.0)
    n_slopes = max(n_slopes, 1.0)
    return Prior(noise, signal / n_slopes, spread / n_slopes, pool.level, level_variance)


cdef Prior lone_prior(const Pool *pool, const Moments *rewards, double n_slopes) noexcept nogil:
    cdef double signal = SIGNAL * reward_scale(rewards, sqrt(pool.noise_variance))
    return Prior(pool.noise_variance, signal / max(n_slopes, 1.0), 0, 0, signal)


cdef double narrowing(double rows, double other_rows, double n_features) noexcept nogil:
    cdef double dof = GUESS_DOF + rows + min(other_rows, n_features)
    return dof / (dof + extra_dof(rows, FEW_ROWS * n_features))
