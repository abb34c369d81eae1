"""Rewards that no linear model fits, over options drawn from a pool."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.environment cimport Environment
from fastbandit_core.environments.linear cimport draw_unit
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport below, normal, uniform

from fastbandit_core.base import checks

cdef enum:
    WIDTH = 50  # Each of the network's two hidden layers has this many units.
    TILE = 16   # This many options are evaluated together, one to a column.


# A subclass draws a function at the start of each run, and evaluates it on the pool.
cdef class PoolBandit(Environment):
    cdef double[:, ::1] pool, rows
    cdef double[::1] pool_means
    cdef int64_t[::1] order
    cdef double[::1] tile  # This holds those options' features, and then scratch space as large.
    cdef double cost       # Evaluating one option takes this many multiplications.
    cdef double sigma      # This is negative if rewards are Bernoulli.

    cdef build_pool(self):
        settings = self.settings
        dim = settings["dim"] = checks.count("dim", settings["dim"])
        size = settings["pool"] = checks.count("pool", settings["pool"], 1, checks.MAX_ARMS)
        n_arms = settings["n_arms"] = checks.count("n_arms", settings["n_arms"])
        if n_arms > size:
            raise ValueError(f"n_arms is {n_arms:,}, but the pool has only {size:,} options")
        self.lay_out(n_arms)
        self.pool, self.pool_means = self.keep("pool", (size, dim)), self.keep("pool_means", size)
        self.rows, self.order = self.keep("rows", (n_arms, dim)), self.keep("order", size, np.int64)
        self.tile = aligned(2 * dim * TILE)
        self.offer.features, self.offer.dim, self.changes = &self.rows[0, 0], dim, True

    cdef int validate_state(self) except -1:
        Environment.validate_state(self)
        return self.require_range("order", 0, self.order.shape[0] - 1)

    cdef void draw_function(self) noexcept nogil:
        pass

    cdef void evaluate(self, double *out) noexcept nogil:
        pass

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t i, j, n, first = 0
        cdef double means[TILE]
        cdef double spent = 0
        self.draw_function()
        while first < self.pool.shape[0]:
            n = min(self.pool.shape[0] - first, TILE)
            for i in range(n):
                draw_unit(&self.rng, self.offer.dim, &self.pool[first + i, 0])
                for j in range(self.offer.dim):
                    self.tile[j * TILE + i] = self.pool[first + i, j]
            self.evaluate(means)
            for i in range(n):
                self.pool_means[first + i], self.order[first + i] = means[i], first + i
            first, spent = first + n, spent + n * (self.cost + 1000)
            if spent > 1e8:
                spent = 0
                with gil:
                    PyErr_CheckSignals()
        return self.advance()

    cdef int advance(self) except -1 nogil:
        """Draw the options without replacement, by a partial Fisher-Yates shuffle."""
        cdef Py_ssize_t arm, there, item
        for arm in range(self.offer.n_options):
            there = arm + below(&self.rng, self.order.shape[0] - arm)
            item = self.order[there]
            self.order[there], self.order[arm] = self.order[arm], item
            memcpy(&self.rows[arm, 0], &self.pool[item, 0], self.offer.dim * sizeof(double))
            self.truth[arm] = self.pool_means[item]
        self.rank()
        return 0

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        if self.sigma < 0:
            return uniform(&self.noise) < self.truth[arm]
        return self.truth[arm] + self.sigma * normal(&self.noise)

    @property
    def features(self):
        """This round's options, one to a row."""
        require_built(self)
        return self.array("rows").copy()


cdef class QuadraticBandit(PoolBandit):
    cdef double[:, ::1] root
    cdef double scale

    cdef build(self):
        self.build_pool()
        settings, dim = self.settings, self.offer.dim
        self.sigma = settings["sigma"] = checks.real("sigma", settings["sigma"], 0)
        scale = 1.0 / dim if settings["scale"] is None else settings["scale"]
        self.scale = settings["scale"] = checks.real("scale", scale, -1e50, 1e50)
        self.root = self.keep("root", (dim, dim))
        self.cost = <double> dim * dim

    cdef void draw_function(self) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(self.offer.dim):
            for j in range(self.offer.dim):
                self.root[i, j] = normal(&self.rng)

    cdef void evaluate(self, double *out) noexcept nogil:
        cdef Py_ssize_t i, j, dim = self.offer.dim
        cdef double *images = &self.tile[dim * TILE]
        kernels.product(&self.root[0, 0], dim, dim, dim, &self.tile[0], TILE, images)
        for i in range(TILE):
            out[i] = 0
        for j in range(dim):
            for i in range(TILE):
                out[i] += self.scale * images[j * TILE + i] * images[j * TILE + i]

    @property
    def matrix(self):
        """The symmetric matrix A, for which an option x has mean x A x."""
        require_built(self)
        root = self.array("root").copy()
        return self.scale * root.T @ root


cdef class NetworkBandit(PoolBandit):
    cdef double[::1] weights  # Each layer has its matrix, with a row for each output, then biases.
    cdef Py_ssize_t sizes[4]
    cdef double temperature

    cdef build(self):
        self.build_pool()
        settings, self.sigma = self.settings, -1
        if settings["sigma"] is not None:
            self.sigma = settings["sigma"] = checks.real("sigma", settings["sigma"], 0)
        settings["temperature"] = checks.positive("temperature", settings["temperature"])
        self.temperature = settings["temperature"]
        self.sizes = [self.offer.dim, WIDTH, WIDTH, 2 if self.sigma < 0 else 1]
        total = 0
        for layer in range(3):
            total += (self.sizes[layer] + 1) * self.sizes[layer + 1]
        self.weights, self.cost = self.keep("weights", total), total

    cdef void draw_function(self) noexcept nogil:
        cdef Py_ssize_t layer, i, inputs, outputs
        cdef double *weights = &self.weights[0]
        for layer in range(3):
            inputs, outputs = self.sizes[layer], self.sizes[layer + 1]
            for i in range(inputs * outputs):
                weights[i] = normal(&self.rng) * sqrt(2.0 / (inputs + outputs))
            for i in range(inputs * outputs, (inputs + 1) * outputs):
                weights[i] = (2 * uniform(&self.rng) - 1) / sqrt(inputs)
            weights += (inputs + 1) * outputs

    cdef void evaluate(self, double *out) noexcept nogil:
        cdef double values[3][WIDTH * TILE]
        cdef Py_ssize_t layer, i, inputs, outputs
        cdef const double *weights = &self.weights[0]
        cdef double *x = &self.tile[0]
        for layer in range(3):
            inputs, outputs = self.sizes[layer], self.sizes[layer + 1]
            kernels.product(weights, outputs, inputs, inputs, x, TILE, values[layer])
            x, weights = values[layer], weights + inputs * outputs
            for i in range(outputs * TILE):
                x[i] = max(x[i] + weights[i // TILE], 0 if layer < 2 else -INFINITY)
            weights += outputs
        for i in range(TILE):
            out[i] = x[i]
            if self.sigma < 0:
                out[i] = 1 / (1 + exp((x[i] - x[TILE + i]) / self.temperature))

    @property
    def layers(self):
        """The true network: for each layer, its matrix (outputs x inputs) and its biases."""
        require_built(self)
        rest, layers = self.array("weights").copy(), []
        for layer in range(3):
            inputs, outputs = self.sizes[layer], self.sizes[layer + 1]
            matrix, biases, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            layers.append((matrix.reshape(outputs, inputs), biases))
        return layers
