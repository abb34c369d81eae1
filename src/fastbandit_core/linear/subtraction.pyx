"""Taking earlier data out of later, so that the rounding left does not pass for data."""

import numpy as np

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.streaming_qr cimport StreamingQR

NOT_EARLIER = "since must be an earlier state of the other agent"
ROUNDING = 1e-11  # as a share of the whole, with room for that of a long batch
BLUR = 1e-14      # of a column, as a share of its length


cdef dependence(rows, blur):
    """The columns that those before them do not span, y always, and each column in their terms."""
    cdef Py_ssize_t i, dim = rows.shape[1] - 1
    cdef const double[:, ::1] entries = rows
    cdef StreamingQR evidence = StreamingQR(dim)
    for i in range(entries.shape[0]):
        evidence.add(&entries[i, 0], 0, 1)
    evidence.flush()
    evidence.prune(<double *> address(blur))
    triangle = np.asarray(evidence.triangle)[:, :dim + 1]
    triangle[dim, dim] = 1
    free = triangle.diagonal() != 0
    terms = np.eye(dim + 1)[free]
    if not free.all():
        terms[:, ~free] = np.linalg.solve(triangle[free][:, free], triangle[free][:, ~free])
    return free, terms


cdef tuple difference(whole, part, Py_ssize_t most):
    """At most `most` rows whose Gram matrix is that of `whole` less that of `part`, and their blur.

    Subtracting those would square the condition number, so both are first whitened by `whole`.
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
    noise = np.clip(-4 * values[0], ROUNDING, 1e-8)  # in dependent columns it goes both ways
    kept = np.flatnonzero(values > noise)[::-1][:most]
    rows = (vectors[:, kept] / np.sqrt(values[kept])).T @ gram[:dim]
    residual = max(gram[dim, dim] - rows[:, dim] @ rows[:, dim], 0)
    rows = np.vstack([rows, [0] * dim + [residual ** 0.5]])[:most] @ basis
    rows = rows[:, free] @ terms
    rows *= (np.linalg.norm(rows, axis=0) > ROUNDING * lengths) * (lengths > 0)
    # It leaks into any other direction that the rows lack, most of all from the weakest of them.
    weakest = values[kept].min(initial=1) if len(kept) < len(terms) - 1 else 1
    return rows, BLUR * lengths / weakest ** 0.5
