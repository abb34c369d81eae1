"""Environments with features. Step one by hand with `features` and `pull`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastbandit_core.environments import classification, linear

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Seed


class LinearBandit(linear.LinearBandit):
    """Each option is a row of `features`, and pays its product with `theta` plus normal noise.

    >>> LinearBandit([[1, 0], [1, 1]], theta=[2, 3], sigma=0).pull(1)
    5.0
    """

    def __init__(
        self, features: ArrayLike, theta: ArrayLike, sigma: float = 1.0, *, seed: Seed = None
    ) -> None:
        super().__init__(seed, features=features, theta=theta, sigma=sigma)

    @classmethod
    def random(
        cls,
        dim: int,
        n_arms: int,
        sigma: float = 1.0,
        *,
        theta_variance: float = 1.0,
        box: float | None = None,
        changing: bool = False,
        seed: Seed = None,
    ) -> Self:
        """Each run draws theta from N(0, theta_variance I), and options of length one.

        With `box`, options are uniform on [-box, box]^dim instead. With `changing`, every round
        has new ones.
        """
        env = cls.__new__(cls)
        draws = {"theta_variance": theta_variance, "box": box, "changing": changing}
        linear.LinearBandit.__init__(env, seed, dim=dim, n_arms=n_arms, sigma=sigma, **draws)
        return env

    @classmethod
    def two_peaks(cls, sigma: float = 0.1, *, seed: Seed = None) -> Self:
        """A function on [0, 1] with a broad peak of 0.7 at 0.2, and a narrow one of 1.3 at 0.8.

        The options are 101 evenly spaced points, and their features are 21 Gaussian bumps. An
        agent that is told about the left end only must explore to find the higher peak.
        """
        points, centres = np.linspace(0, 1, 101), np.linspace(0, 1, 21)

        def bump(centre: float, width: float) -> ArrayLike:
            return np.exp(-(((points - centre) / width) ** 2) / 2)

        features = np.column_stack([bump(centre, 0.06) for centre in centres])
        heights = np.dot([0.7, 1.3], np.array([bump(0.2, 0.12), bump(0.8, 0.07)]))
        return cls(features, np.linalg.lstsq(features, heights)[0], sigma, seed=seed)


class SphereBandit(linear.SphereBandit):
    """Every unit vector is an option, and each run draws theta from N(0, theta_variance I).

    By hand, a round is `x = agent.direction()`, then `agent.update(x, env.pull(x))`.
    """

    def __init__(
        self, dim: int, sigma: float = 1.0, *, theta_variance: float = 1.0, seed: Seed = None
    ) -> None:
        super().__init__(seed, dim=dim, sigma=sigma, theta_variance=theta_variance)


class ClassificationBandit(classification.ClassificationBandit):
    """Each round shows a row of X, as given; the arm for its label in y pays 1, and the rest 0.

    Arm i stands for `classes[i]`. Each pass over the rows is in a fresh random order. X may be a
    table with text, times or missing values, for `ContextualBandit`; `features` is then a dict.
    A scipy.sparse X is kept sparse.

    >>> env = ClassificationBandit([[0.0], [1.0]], ["off", "on"])
    >>> env.pull(int(env.features[0]))
    1.0
    """

    def __init__(self, X: Any, y: ArrayLike, *, seed: Seed = None) -> None:
        super().__init__(seed, X=X, y=y)
