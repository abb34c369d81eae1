"""Hyperband's schedule, in whole numbers: a rounded logarithm would lose a bracket at 3 ** 5."""

from fastbandit_core import checks


class Brackets:
    """A bracket's height is the number of times that it thins its field (the paper's s)."""

    def __init__(self, max_resource: int, eta: int, min_resource: int = 1) -> None:
        self.max_resource = checks.count("max_resource", max_resource)
        self.eta = checks.count("eta", eta, 2)
        self.min_resource = checks.count("min_resource", min_resource, 1, self.max_resource)
        self.height = 0  # of the tallest
        while self.min_resource * self.eta ** (self.height + 1) <= self.max_resource:
            self.height += 1

    def size(self, height: int) -> int:
        """How many configurations the bracket starts with."""
        return int((self.height + 1) * self.eta**height + height) // (height + 1)

    def rungs(self, height: int, size: int) -> list[tuple[int, int]]:
        return [
            (size // self.eta**i, self.max_resource // self.eta ** (height - i))
            for i in range(height + 1)
        ]

    def table(self) -> list[list[tuple[int, int]]]:
        return [self.rungs(height, self.size(height)) for height in range(self.height, -1, -1)]
