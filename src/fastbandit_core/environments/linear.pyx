"""Rewards that are linear in features, with normal noise."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memcpy

from fastbandit_core.base.component cimport require_built
from fastbandit_core.environment cimport Environment
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng, fill_normal, normal, uniform

from fastbandit_core.base import checks
from fastbandit_core.base.columns import read_table, read_weights
from fastbandit_core.base.labels import note_columns


cdef void draw_unit(Rng *rng, Py_ssize_t dim, double *out) noexcept nogil:
    cdef double square
    cdef Py_ssize_t j
    fill_normal(rng, dim, out)
    kernels.row_dots(out, 1, dim, out, &square)
    cdef double scale = 1 / sqrt(square)
    for j in range(dim):
        out[j] *= scale


cdef class LinearRewards(Environment):
    cdef double[:, ::1] rows
    cdef double[::1] weights
    cdef double sigma
    cdef double theta_std  # Each run draws weights with this deviation, unless it is 0.

    cdef build_rows(self, n_options, dim):
        self.lay_out(n_options)
        self.rows, self.weights = self.keep("rows", (n_options, dim)), self.keep("theta", dim)
        self.offer.features, self.offer.dim = &self.rows[0, 0], dim
        self.sigma = self.settings["sigma"] = checks.real("sigma", self.settings["sigma"], 0)
        if self.settings.get("theta") is None:
            self.settings["theta_variance"] = variance = checks.positive(
                "theta_variance", self.settings.get("theta_variance")
            )
            self.theta_std = sqrt(variance)
            return
        theta = self.settings["theta"] = checks.reals("theta", self.settings["theta"]).copy()
        if len(theta) != dim:
            raise ValueError(f"there are {dim} features, but theta has {len(theta)} entries")
        np.asarray(self.weights)[:] = theta

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.offer.dim if self.theta_std > 0 else 0):
            self.weights[j] = self.theta_std * normal(&self.rng)
        return self.advance()

    cdef void compute_means(self) noexcept nogil:
        kernels.row_dots(
            self.offer.features, self.offer.n_options, self.offer.dim, &self.weights[0],
            &self.truth[0],
        )

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return self.truth[arm] + self.sigma * normal(&self.noise)

    @property
    def theta(self):
        """The true weights."""
        require_built(self)
        return np.array(self.weights)


cdef class LinearBandit(LinearRewards):
    cdef bint random_options  # This is false if the user gave the features.
    cdef double box           # Options fill a cube of this half-width, or if 0, the unit sphere.

    cdef build(self):
        settings = self.settings
        self.random_options = "features" not in settings
        if self.random_options:
            settings["dim"] = checks.count("dim", settings["dim"])
            settings["n_arms"] = checks.count("n_arms", settings["n_arms"])
            self.changes = settings["changing"] = checks.flag("changing", settings["changing"])
            if settings["box"] is not None:
                self.box = settings["box"] = checks.positive("box", settings["box"])
            self.build_rows(settings["n_arms"], settings["dim"])
            return
        features = read_table("features", settings["features"]).copy()
        settings["theta"] = read_weights("theta", settings["theta"], settings["features"])
        note_columns(settings, settings["features"])
        settings["features"] = features
        self.build_rows(len(features), checks.count("the number of features", features.shape[1]))
        np.asarray(self.rows)[:] = features

    cdef int advance(self) except -1 nogil:
        cdef Py_ssize_t i, j
        for i in range(self.offer.n_options if self.random_options else 0):
            if self.box == 0:
                draw_unit(&self.rng, self.offer.dim, &self.rows[i, 0])
                continue
            for j in range(self.offer.dim):
                self.rows[i, j] = self.box * (2 * uniform(&self.rng) - 1)
        self.compute_means()
        self.rank()
        return 0

    @property
    def features(self):
        """This round's options, one to a row."""
        require_built(self)
        return self.array("rows").copy()


cdef class SphereBandit(LinearRewards):
    cdef build(self):
        self.settings["dim"] = checks.count("dim", self.settings["dim"])
        self.build_rows(1, self.settings["dim"])
        self.offer.sphere = True

    cdef int advance(self) except -1 nogil:
        kernels.row_dots(&self.weights[0], 1, self.offer.dim, &self.weights[0], &self.highest)
        self.highest = sqrt(self.highest)
        self.lowest = -self.highest
        return 0

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        self.compute_means()
        return LinearRewards.reward(self, 0)

    def pull(self, x):
        """Return a reward for the unit vector x."""
        require_built(self)
        cdef const double[::1] values = checks.unit_vector("x", x, self.offer.dim)
        memcpy(&self.rows[0, 0], &values[0], self.offer.dim * sizeof(double))
        return self.reward(0)
