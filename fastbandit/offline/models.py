"""Models of a log's rewards, cross-fitted: row i is predicted without the rows i mod FOLDS."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastbandit.offline.logs import FOLDS

if TYPE_CHECKING:
    from fastbandit._typing import Floats
    from fastbandit.offline.logs import Log


def _without_each(sums: Floats) -> Floats:
    """From a sum over each fold, the sum over the others."""
    return np.asarray(sums.sum(axis=0) - sums)


def _usual(others: Floats) -> Floats:
    """The mean reward outside each fold, to which arms with few rows are shrunk."""
    totals, counts = others.sum(axis=1).T
    return np.asarray(totals / np.maximum(counts, 1))


def arm_means(log: Log) -> Floats:
    """Folds x arms."""
    others = _without_each(log.totals)
    return np.asarray((others[..., 0] + _usual(others)[:, None]) / (others[..., 1] + 1))


class Ridge:
    """A linear fit for each arm, or one for all options. It does not depend on the units."""

    def __init__(self, log: Log) -> None:
        assert log.features is not None
        rows, self.features = np.arange(len(log.arms)), log.features
        per_arm, dim = log.features.ndim == 2, log.features.shape[-1]
        features = log.features if per_arm else log.features[rows, log.arms]
        self.centre = features.mean(axis=0)
        usual, level = _usual(_without_each(log.totals)), log.rewards.mean()

        # A row of `table` holds the centred features, 1 and the reward; a cell's rows lie together.
        cells = rows % FOLDS + (FOLDS * log.arms if per_arm else 0)
        order = np.argsort(
            cells.astype(np.min_scalar_type(FOLDS * (log.n_arms + 1))), kind="stable"
        )
        table = np.empty((len(rows), dim + 2))
        np.subtract(features.take(order, axis=0), self.centre, out=table[:, :dim])
        table[:, dim], table[:, -1] = 1, log.rewards[order] - level
        # Over all options: a feature may be all but constant in those that were chosen.
        every = log.features.reshape(-1, dim)
        gaps = (part - self.centre for part in np.array_split(every, 1 + every.size // 50_000))
        variances = sum(np.einsum("ij,ij->j", gap, gap) for gap in gaps) / len(every)
        # The prior expects all the features together to explain about as much as the noise does.
        scales = np.append(1 / np.sqrt(np.where(variances > 0, variances, np.inf) * dim), [1, 1])
        ends = np.r_[0, np.bincount(cells, minlength=FOLDS * log.n_arms).cumsum()]

        fits = []
        for first in range(0, FOLDS * log.n_arms if per_arm else 1, FOLDS):
            parts = [table[ends[cell] : ends[cell + 1]] for cell in range(first, first + FOLDS)]
            grams = (
                _without_each(np.array([part.T @ part for part in parts]))
                * scales
                * scales[:, None]
            )
            targets = grams[:, :-1, -1] + (level - usual)[:, None] * grams[:, :-1, dim]
            fits.append(np.linalg.solve(grams[:, :-1, :-1] + np.eye(dim + 1), targets[..., None]))
        weights = np.concatenate(fits, axis=2) * scales[:-1, None]  # folds x (dim + 1) x fits
        self.slopes, self.intercepts = weights[:, :dim], weights[:, dim] + usual[:, None]

    def predict(self, rows: slice) -> Floats:
        """Every arm's expected reward in the rows, which start at a multiple of FOLDS."""
        features = self.features[rows] - self.centre
        out = np.empty(
            (len(features), self.slopes.shape[2] if features.ndim == 2 else features.shape[1])
        )
        for fold in range(FOLDS):
            found = features[fold::FOLDS] @ self.slopes[fold] + self.intercepts[fold]
            out[fold::FOLDS] = found.reshape(-1, out.shape[1])
        return out
