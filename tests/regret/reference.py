"""Posteriors and indices in SciPy and NumPy, straight from the formulas."""

import numpy as np
from scipy import integrate, special, stats

import fastbandit as fb


def bootstrap_shapes(shares, weights, alpha, beta):
    """The Beta shapes with the moments of a Dirichlet-weighted mean of the shares, 1 and 0."""
    points, weights = np.r_[shares, 1, 0], np.r_[weights, alpha, beta]
    mean = np.average(points, weights=weights)
    variance = np.average((points - mean) ** 2, weights=weights) / (weights.sum() + 1)
    size = mean * (1 - mean) / variance - 1
    return mean * size, (1 - mean) * size


def posterior(model, rewards, arm=0):
    """The law of an arm's mean, given its rewards."""
    n, total = len(rewards), np.sum(rewards)

    def prior(name):
        value = getattr(model, name)
        return value[arm] if isinstance(value, tuple) else value

    if isinstance(model, fb.Bernoulli):
        return stats.beta(prior("alpha") + total, prior("beta") + n - total)
    if isinstance(model, fb.Bounded):
        span = model.high - model.low
        shares = (np.asarray(rewards) - model.low) / span
        shapes = bootstrap_shapes(shares, np.ones(n), prior("alpha"), prior("beta"))
        return stats.beta(*shapes, model.low, span)
    if isinstance(model, fb.Poisson):
        return stats.gamma(prior("shape") + total, scale=1 / (prior("rate") + n))
    centre, variance = prior("prior_mean"), prior("prior_variance")
    if model.sigma is not None:
        precision = n / model.sigma**2 + 1 / (variance or np.inf)
        pull = total / model.sigma**2 + centre / (variance or np.inf)
        return stats.norm(pull / precision, precision**-0.5)
    if variance is None:
        return stats.t(n - 2, np.mean(rewards), np.std(rewards) / np.sqrt(n - 2))
    points = np.r_[rewards, centre]
    squares = variance + np.sum((points - points.mean()) ** 2)
    return stats.t(n + 3, points.mean(), np.sqrt(squares / ((n + 1) * (n + 3))))


def chances_best(laws):
    """P(i is best) is the mean, over i's quantiles, of the other distribution functions."""
    logits = np.linspace(-30, 30, 3001)
    levels = special.expit(logits)
    chances = []
    for law in laws:
        x = law.ppf(levels)
        others = np.prod([other.cdf(x) for other in laws if other is not law], axis=0)
        chances.append(integrate.trapezoid(others * levels * (1 - levels), logits))
    return np.array(chances)


def kl_bound(divergence, means, limits, top):
    """The largest x up to `top` with divergence(mean, x) <= limit, by bisection."""
    low, high = means.copy(), np.full(len(means), float(top))
    for _ in range(70):
        middle = (low + high) / 2
        inside = divergence(means, middle) <= limits
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return low


def bernoulli_divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def taught(cls, model, data, **options):
    """An agent that has seen data[arm] from each arm."""
    agent = cls(len(data), model=model, seed=0, **options)
    agent.update_many(np.repeat(range(len(data)), list(map(len, data))), np.concatenate(data))
    return agent
