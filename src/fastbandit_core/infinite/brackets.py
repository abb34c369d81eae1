"""Hyperband's schedule, in whole numbers: a rounded logarithm would lose a bracket at 3 ** 5."""

from fastbandit_core.base import checks


class Brackets:
    """A bracket's height, the paper's s, is the number of times that it drops configurations."""

    def __init__(self, max_resource: int, eta: int, min_resource: int = 1) -> None:
        self.max_resource = checks.count("max_resource", max_resource)
        self.eta = checks.count("eta", eta, 2)
        self.min_resource = checks.count("min_resource", min_resource, 1, self.max_resource)
        self.height = 0  # This is the height of the tallest bracket.
        while self.min_resource * self.eta ** (self.height + 1) <= self.max_resource:
            self.height += 1

    def size(self, height: int) -> int:
        """Return how many configurations the bracket starts with."""
        checks.count("a bracket's height", height, 0, self.height)
        return int((self.height + 1) * self.eta**height + height) // (height + 1)

    def rungs(self, height: int, size: int) -> list[tuple[int, int]]:
        """Return each rung's number of configurations and its resource."""
        checks.count("a bracket's height", height, 0, self.height)
        eta, resource = self.eta, self.max_resource
        return [(size // eta**i, resource // eta ** (height - i)) for i in range(height + 1)]

    def table(self) -> list[list[tuple[int, int]]]:
        return [self.rungs(height, self.size(height)) for height in range(self.height, -1, -1)]
