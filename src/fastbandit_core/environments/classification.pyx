"""A labelled data set as a bandit."""

import copy

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.features cimport ANY, FeatureReader, SparseRows, is_sparse
from fastbandit_core.environment cimport Environment
from fastbandit_core.linear.posterior cimport row_of, scatter
from fastbandit_core.rng cimport below

from fastbandit_core.base import tables
from fastbandit_core.base.columns import read_table
from fastbandit_core.base.labels import note_columns
from fastbandit_core.contextual.encoding import encode
from fastbandit_core.contextual.rows import table_rows


cdef class ClassificationBandit(Environment):
    cdef const double[:, ::1] data
    cdef SparseRows sparse  # This stands in for `data` if X is sparse.
    cdef const Py_ssize_t[::1] labels
    cdef object label_values
    cdef int64_t[::1] order  # Its first `shown` entries are the rows shown so far in this pass.
    cdef int64_t shown
    cdef double[::1] context

    cdef list rows  # A table that is not all numbers is kept as dicts, and `data` numbers them.

    cdef read_contexts(self):
        X = self.settings["X"]
        if is_sparse(X) and X.ndim == 2:
            X = X.tocsr(copy=True)
            self.sparse = SparseRows(FeatureReader(X.shape[1]), "X", X, ANY)
            return X
        if not self.settings.get("raw"):
            try:
                numbers = read_table("X", X)
            except (TypeError, ValueError):
                if not tables.is_table(X):
                    raise
            else:
                note_columns(self.settings, X)
                return numbers
            X = copy.deepcopy(table_rows("X", X))
            for i, row in enumerate(X):
                encode(f"X[{i}]", row)
        self.rows, self.settings["raw"] = X, True
        return np.arange(len(X), dtype=float)[:, None]

    cdef build(self):
        X = self.read_contexts()
        y = self.settings["y"]
        if isinstance(y, np.ma.MaskedArray) or tables.kind_of(y)[0] == "series":
            y = tables.column("y", y)
        y = np.array(y)
        if 0 in X.shape or y.shape != X.shape[:1]:
            raise ValueError(f"X needs rows, and y a label for each; got {X.shape} and {y.shape}")
        try:
            self.label_values, self.labels = np.unique(y, return_inverse=True)
        except TypeError:
            raise TypeError("the labels in y must be of one kind, with none missing") from None
        if (self.label_values != self.label_values).any():
            raise ValueError("y has a missing label")
        if self.sparse is None:
            if X.flags.writeable or X.base is not None:  # Its copies will share read-only data.
                X = X.copy()
                X.flags.writeable = False
            self.data = X
        self.settings.update(X=X if self.rows is None else self.rows, y=y)
        self.lay_out(len(self.label_values))
        self.context = self.keep("context", X.shape[1])
        self.order = self.keep("order", len(y), np.int64)
        self.keep_count("shown", &self.shown)
        self.offer.features, self.offer.dim = &self.context[0], X.shape[1]
        self.offer.shared = self.changes = True

    cdef int validate_state(self) except -1:
        Environment.validate_state(self)
        if self.rows is not None:
            self.require_range("context", 0, len(self.rows) - 1)
        self.require_range("order", 0, self.order.shape[0] - 1)
        return self.require_range("shown", 0, self.order.shape[0])

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.order.shape[0]):
            self.order[i] = i
        self.shown = 0
        self.context[:] = 0
        return self.advance()

    cdef int advance(self) except -1 nogil:
        """Take one step of a Fisher-Yates shuffle."""
        cdef Py_ssize_t arm, n = self.order.shape[0], here = self.shown if self.shown < n else 0
        cdef Py_ssize_t there = here + below(&self.rng, n - here), row = self.order[there]
        if self.sparse is None:
            memcpy(&self.context[0], &self.data[row, 0], self.offer.dim * sizeof(double))
        else:  # Only the entries of the last row and of this one are written.
            scatter(row_of(self.sparse, self.order[max(self.shown - 1, 0)]), 0, &self.context[0])
            scatter(row_of(self.sparse, row), 1, &self.context[0])
        self.order[there], self.order[here], self.shown = self.order[here], row, here + 1
        for arm in range(self.offer.n_options):
            self.truth[arm] = arm == self.labels[row]
        self.rank()
        return 0

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return self.truth[arm]

    @property
    def features(self):
        """This round's context: an array, or a dict if X is a table that is not all numbers."""
        require_built(self)
        numbers = np.array(self.context)
        return numbers if self.rows is None else self._read_context(numbers, False)

    @property
    def _is_raw(self):
        return self.rows is not None

    def _read_context(self, numbers, is_last_use):
        if self.rows is not None:
            return dict(self.rows[int(numbers[0])])
        columns = self.settings.get("columns")
        return dict(zip(columns, numbers.tolist(), strict=True)) if columns else numbers

    @property
    def classes(self):
        """The distinct labels, sorted: arm i stands for the i-th."""
        require_built(self)
        return self.label_values.copy()
