"""Hyperband's schedule, in whole numbers: a rounded logarithm would lose a bracket at 3 ** 5."""

from libc.stdint cimport int64_t

from fastbandit_core.base import checks


cdef int check_height(int64_t height, int64_t tallest) except -1:
    """Any other would overflow a power of eta, or divide by zero."""
    if not 0 <= height <= tallest:
        checks.count("a bracket's height", height, 0, tallest)
    return 0


class Brackets:
    """A bracket's height is the number of times that it thins its field (the paper's s)."""

    def __init__(self, max_resource, eta, min_resource=1):
        self.max_resource = checks.count("max_resource", max_resource)
        self.eta = checks.count("eta", eta, 2)
        self.min_resource = checks.count("min_resource", min_resource, 1, self.max_resource)
        cdef int64_t factor = self.eta, ratio = self.max_resource // self.min_resource, height = 0
        while ratio >= factor:
            ratio, height = ratio // factor, height + 1
        self.height = height  # of the tallest

    def size(self, int64_t height):
        """How many configurations the bracket starts with."""
        cdef int64_t eta = self.eta, tallest = self.height
        check_height(height, tallest)
        return ((tallest + 1) * eta ** height + height) // (height + 1)

    def rungs(self, int64_t height, int64_t size):
        cdef int64_t i, eta = self.eta, resource = self.max_resource
        check_height(height, self.height)
        return [(size // eta ** i, resource // eta ** (height - i)) for i in range(height + 1)]

    def table(self):
        return [self.rungs(height, self.size(height)) for height in range(self.height, -1, -1)]
