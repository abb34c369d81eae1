"""From rows to units: when and where each was enrolled, and its totals within the window."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastbandit._typing import Flags, Floats, Integers

NEVER = 2**63 - 1
NO_ARM = np.iinfo(np.int8).max


class Units:
    """Each array of units has an entry for every code, though some codes may have no rows.

    `arms` is -1 for a row without an arm. `window` is None if no unit may have a later row.
    """

    def __init__(
        self,
        codes: Integers,
        size: int,
        arms: NDArray[np.int8],
        times: Integers,
        window: int | None,
    ) -> None:
        self.codes, self.size = codes, size
        self.enrolled = np.full(size, NEVER)
        np.minimum.at(self.enrolled, codes, times)
        age = self.enrolled.take(codes)
        np.subtract(times, age, out=age)
        self.first_rows = np.flatnonzero(age == 0)
        if window is None and len(self.first_rows) < len(codes):
            raise ValueError(
                "some units have rows after their first, so give ABTest a window, such as "
                'window="3D": how long after enrolment a row still counts'
            )
        self.in_window: Flags = age <= (window or 0)

        first_arms = arms[self.first_rows]
        self.arm = np.full(size, NO_ARM, np.int8)
        np.minimum.at(
            self.arm, codes[self.first_rows], np.where(first_arms < 0, NO_ARM, first_arms)
        )
        own = self.arm.take(codes)
        strays = np.flatnonzero(own != arms)
        if (own[strays] == NO_ARM).any():
            raise ValueError("a unit's first row enrols it, so its arm must not be missing")
        strays = strays[arms[strays] >= 0]

        # These are the units seen in a second arm, and when that first happened.
        self.switchers, which = np.unique(codes[strays], return_inverse=True)
        self.switched = np.full(len(self.switchers), NEVER)
        np.minimum.at(self.switched, which, times[strays])
        delay = self.switched - self.enrolled[self.switchers]
        self.switched_in_window: Flags = delay <= (window or 0)
        self.switched_at_once: Flags = delay == 0

    def _counted(self, values: Floats, used: Flags) -> tuple[Integers, Floats]:
        rows = np.flatnonzero(used & self.in_window)
        return self.codes[rows], values[rows]

    def any_positive(self, values: Floats) -> Floats:
        result = np.zeros(self.size)
        result[self.codes[(values > 0) & self.in_window]] = 1
        return result

    def sums(self, values: Floats, scale: float) -> Floats:
        """Each unit's sum, which is the same to the last bit in any order of the rows.

        Each value is split into multiples of two fixed steps, whose sums are exact up to 2^29 times
        `scale`. What is left, under 2^-54 of `scale`, is dropped.
        """
        codes, rest = self._counted(values, (values > 0) | (values < 0))
        total = np.zeros(self.size)
        for bits in (24, 56):
            step = 2.0 ** (math.frexp(scale)[1] - bits)
            part = np.rint(rest / step) * step
            total += np.bincount(codes, part, self.size)
            rest -= part
            if not rest.any():
                break
        return total

    def at_enrolment(self, name: str, values: Floats) -> Floats:
        """Each unit's value in its first row, since later rows may show the arm's effect."""
        rows = self.first_rows[~np.isnan(values[self.first_rows])]
        codes, own = self.codes[rows], values[rows]
        result = np.zeros(self.size)
        result[codes] = own
        if (result[codes] != own).any():
            raise ValueError(f"{name} is a covariate, so a unit's first rows must agree on it")
        return result + 0.0  # This turns -0.0 into 0.0.
