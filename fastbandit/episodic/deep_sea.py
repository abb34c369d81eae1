"""DeepSea."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.episodic import deep_sea

if TYPE_CHECKING:
    from fastbandit._typing import Seed


class DeepSea(deep_sea.DeepSea):
    """A grid that random play crosses once in 2**size episodes (Osband et al., 2020).

    An episode starts at the top left and falls one row a step, moving left or right. Right costs
    0.01 / size, and `size` rights in a row earn the treasure, worth 1. Which action means right is
    drawn once for each cell: from `seed`, or from `mapping_seed` exactly as bsuite does. With
    `stochastic`, right fails once in `size` tries, and the two bottom corners add N(0, 1) noise.

    It has Gymnasium's `reset` and `step`. An observation is `row * size + column`, and `size**2`
    after the last step; with `one_hot` it is bsuite's size x size array.

    >>> env = DeepSea(2, seed=0)
    >>> env.reset()
    (0, {})
    >>> env.step(env.mapping[0, 0])
    (3, -0.005, False, False, {})
    >>> env.step(env.mapping[1, 1])
    (4, 0.995, True, False, {})
    """

    def __init__(
        self,
        size: int,
        *,
        stochastic: bool = False,
        one_hot: bool = False,
        mapping_seed: int | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed, size=size, stochastic=stochastic, one_hot=one_hot, mapping_seed=mapping_seed
        )
