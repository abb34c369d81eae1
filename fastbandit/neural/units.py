"""The units in which an episodic agent's network sees observations and rewards.

Numbers near 1 pass unchanged, since the published settings were chosen for them. Once numbers are
found to be far from 1 they are scaled for good, so the network never goes back and forth.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.neural.scaler import Scaler

# CartPole's entries lie between these, in size and in range, even under random play.
LARGE, SMALL = 10.0, 1 / 16
OFFSET = 2.0  # An entry that stays further than this from zero is centred.
SETTLING_STEPS = 128  # Any task may look small in fewer steps. This is the default warm-up.
REVIEW_PERIOD = 16  # After settling, entries are judged only this often, to keep steps quick.
FEWEST_GAINS = 4  # Fewer positive rewards may all be small by luck.
SMALLEST_UNIT = 1e-30  # Float32 can still divide by this.


class ObservationUnits:
    """Standardises each entry that has been large, has a small range, or stays away from zero."""

    def __init__(self, width: int) -> None:
        self.scaler = Scaler(width)
        self.scaled = np.zeros(width, np.int64)  # This is 1 for each entry that is standardised.
        self._lows, self._highs = self.scaler.state[2:4]

    def add(self, observation: NDArray[Any], next_observation: NDArray[Any], step: int) -> None:
        """Add step number `step`, counting from 1."""
        self.scaler.add(observation.astype(float), 2 * step - 1)
        self.scaler.add(next_observation.astype(float), 2 * step)
        if step > SETTLING_STEPS and step % REVIEW_PERIOD:
            return
        far = np.maximum(self._highs, -self._lows) > LARGE
        if step >= SETTLING_STEPS:
            ranges = self._highs - self._lows
            far |= (ranges > 0) & (ranges < SMALL)
            far |= np.maximum(self._lows, -self._highs) > OFFSET
        self.scaled[far] = 1

    def apply(self, rows: NDArray[Any]) -> NDArray[Any]:
        if not np.count_nonzero(self.scaled):
            return rows
        return np.where(self.scaled, self.scaler.apply(rows.astype(float)), rows)


class RewardUnits:
    """Measures rewards by the largest so far, or by the stored noise `sigma` if that is larger.

    A standard deviation would inflate a rare reward, and a shift would change whether it pays to
    end an episode.
    """

    def __init__(self, sigma: float) -> None:
        self._sigma = sigma
        self.largest = np.zeros(())  # This is the largest size of a reward so far.
        self.gains = np.zeros((), np.int64)  # This counts positive rewards, up to FEWEST_GAINS.
        self.scaled = np.zeros((), np.int64)  # This is 1 once rewards are scaled.

    def add(self, reward: float, step: int) -> None:
        """Add step number `step`, counting from 1."""
        size, gains = self.largest.item(), self.gains.item()
        if abs(reward) > size:
            self.largest[...] = size = abs(reward)
        if reward > 0 and gains < FEWEST_GAINS:
            self.gains[...] = gains = gains + 1
        # Small costs alone give no unit: as in DeepSea, they may lead to a reward not yet found.
        settled = step >= SETTLING_STEPS and gains >= FEWEST_GAINS
        if size > LARGE or (settled and max(size, self._sigma) < SMALL):
            self.scaled[...] = 1

    @property
    def unit(self) -> float:
        """The reward that the network sees as 1."""
        return max(self.largest.item(), self._sigma, SMALLEST_UNIT) if self.scaled.item() else 1.0
