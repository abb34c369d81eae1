"""Running standardisation, which frees a network's settings from the units of its data."""

import numpy as np

from fastbandit._typing import Floats

REACH = 6.0  # no value seen so far scales to more than this, however rare
SMALLEST = 1e-150  # a scale at which any change from a constant is a large one


class Scaler:
    """Centres each column on its mean, and divides by its standard deviation."""

    def __init__(self, width: int) -> None:
        self.state = np.zeros((5, width))
        self.mean, self._squares, self._low, self._high, self.scale = self.state
        self.scale[:] = SMALLEST

    def add(self, row: Floats | float, count: int) -> None:
        """Take in row number `count`, counting from 1."""
        if count == 1:
            self.mean[:] = self._low[:] = self._high[:] = row
        step = row - self.mean
        self.mean += step / count
        self._squares += step * (row - self.mean)
        np.minimum(self._low, row, out=self._low)
        np.maximum(self._high, row, out=self._high)
        floor = np.maximum((self._high - self._low) / REACH, SMALLEST)
        np.maximum(np.sqrt(self._squares / count), floor, out=self.scale)

    def apply(self, rows: Floats) -> Floats:
        """For rows already added."""
        scaled = rows - self.mean
        scaled *= 1 / self.scale
        return scaled

    def apply_to_new(self, rows: Floats) -> Floats:
        """For any rows. Values far outside the data are drawn in, but keep their order."""
        scaled = self.apply(rows)
        excess = np.abs(scaled) - REACH
        if (far := excess > 0).any():
            scaled[far] = np.copysign(REACH + np.log1p(np.log1p(excess[far])), scaled[far])
        return scaled
