"""The interface of an exact sampler for the TTTS challenger."""


cdef class ChallengerSampler(Stateful):
    def __init__(self, Posterior posterior not None, double sign):
        self.posterior, self.sign = posterior, sign

    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        return -1

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        pass
