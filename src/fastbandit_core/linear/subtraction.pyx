"""Taking earlier data out of later, so that the rounding left does not pass for data."""

import numpy as np

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.streaming_qr cimport StreamingQR

NOT_EARLIER = "since must be an earlier state of the other agent"
ROUNDING = 1e-11  # This share of the whole may be rounding error, even after a long batch.
COLUMN_ERROR = 1e-14  # This share of a column's length may be rounding error.


cdef dependence(rows, tolerances):
    """Return which columns are independent (y always is), and each column in terms of those."""
    cdef Py_ssize_t i, dim = rows.shape[1] - 1
    cdef const double[:, ::1] entries = rows
    cdef StreamingQR qr = StreamingQR(dim)
    for i in range(entries.shape[0]):
        qr.add(&entries[i, 0], 0, 1)
    qr.flush()
    qr.prune(<double *> address(tolerances))
    triangle = np.asarray(qr.triangle)[:, :dim + 1]
    triangle[dim, dim] = 1
    free = triangle.diagonal() != 0
    terms = np.eye(dim + 1)[free]
    if not free.all():
        terms[:, ~free] = np.linalg.solve(triangle[free][:, free], triangle[free][:, ~free])
    return free, terms


cdef tuple difference(whole, part, Py_ssize_t max_rows):
    """Return rows whose Gram matrix is that of `whole` less that of `part`, and tolerances.

    Subtracting them would square the condition number, so both are first whitened by `whole`.
    A little is added to it, to keep the rounding in dependent columns small. The residual gets a
    row with no features, or a fit would explain it by the rounding in those that the data lack.

    Rounding at the scale of the whole is large beside a few rows, and would pass for one more
    independent column. So columns that depend on others in the whole are made from those again.
    """
    lengths = np.linalg.norm(whole, axis=0)
    free, terms = dependence(whole, ROUNDING * lengths)
    basis = np.linalg.qr(np.vstack([whole, np.diag(np.where(lengths, 1e-7 * lengths, 1))]), "r")
    inverse = np.linalg.inv(basis)
    whole, part = whole @ inverse, part @ inverse
    gram, dim = whole.T @ whole - part.T @ part, len(lengths) - 1
    if np.linalg.eigvalsh(gram)[0] < -1e-3:
        raise ValueError(NOT_EARLIER)
    values, vectors = np.linalg.eigh(gram[:dim, :dim])
    noise = np.clip(-4 * values[0], ROUNDING, 1e-8)  # Rounding error has either sign.
    kept = np.flatnonzero(values > noise)[::-1][:max_rows]
    rows = (vectors[:, kept] / np.sqrt(values[kept])).T @ gram[:dim]
    residual = max(gram[dim, dim] - rows[:, dim] @ rows[:, dim], 0)
    rows = np.vstack([rows, [0] * dim + [residual ** 0.5]])[:max_rows] @ basis
    rows = rows[:, free] @ terms
    rows *= (np.linalg.norm(rows, axis=0) > ROUNDING * lengths) * (lengths > 0)
    # Rounding leaks into any direction that the rows lack, most of all from the weakest row.
    weakest = values[kept].min(initial=1) if len(kept) < len(terms) - 1 else 1
    return rows, COLUMN_ERROR * lengths / weakest ** 0.5
