"""The arms' coordinates, against SciPy's QR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from fastbandit_core.linear_best_arm.geometry import geometry


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(2, 1), (9, 4), (50, 13), (301, 40)])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_rows_give_the_hat_matrix(shape, ridge):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape)[[*range(shape[0]), 0, 1, 0]]
    rows, root, n_distinct = geometry(features, ridge)
    gram = features.T @ features + ridge * np.eye(shape[1])
    assert_allclose(rows @ rows.T, features @ np.linalg.solve(gram, features.T), atol=1e-13)
    assert_allclose(rows.T @ rows + root.T @ root, np.eye(shape[1]), atol=1e-13)
    assert_array_equal(rows[-3:], rows[[0, 1, 0]])
    assert n_distinct == shape[0]


@pytest.mark.parametrize("short", [1e-9, 1e-40, 1e-200])
def test_short_rows_keep_their_digits_beside_long_ones(short):
    """Only the short rows reach the last three directions."""
    features = np.random.default_rng(0).normal(size=(12, 5))
    features[2:] *= short
    basis = linalg.qr(features, mode="economic", pivoting=True)[0]
    rows = geometry(features[::-1].copy()).rows[::-1]
    assert_allclose(rows @ rows.T, basis @ basis.T, atol=1e-13)
