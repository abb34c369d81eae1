"""Agents for a reservoir. Arms are numbered 0, 1, 2, ..., and rewards lie in [0, 1]."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fastbandit.best_arm import SequentialHalving
from fastbandit_core.base import checks
from fastbandit_core.infinite import quotas, top_two
from fastbandit_core.infinite.brackets import Brackets

if TYPE_CHECKING:
    from fastbandit._typing import Seed

Rule = Literal["posterior_mean", "prob_best", "best_observed"]


class DTTTS(top_two.DTTTS):
    """Dynamic top-two Thompson sampling: each round, a new arm or another look at an old one.

    A reward r counts as a success with probability r. One pseudo-arm, Beta(k, 1), stands for k
    unplayed arms, and choosing it takes a new arm. The leader is pulled with probability `beta`,
    and otherwise the exact challenger. It never stops.

    `rule` names the recommendation: "posterior_mean", or "prob_best" if `best_mean` is below 1.
    `best_mean` is the highest mean that an arm can have, if known: the prior ends there.
    `unplayed` says what adds one to k: "repeats", as published, or new "arms".
    `pool` does without the pseudo-arm, and adds one real arm each round up to that number.

    A pull draws only the arms that might well win, or all of them if `best_mean` is below 1.
    Reference: Shang, Kaufmann and Valko (2019).

    >>> import fastbandit as fb
    >>> result = fb.identify(DTTTS(), fb.ReservoirBandit(1, 1), runs=200, seed=0, max_steps=384)
    >>> bool(result.simple_regret.mean() < 0.06)
    True
    """

    def __init__(
        self,
        *,
        beta: float = 0.5,
        rule: Rule | None = None,
        best_mean: float = 1.0,
        unplayed: Literal["repeats", "arms"] = "repeats",
        pool: int | None = None,
        seed: Seed = None,
    ) -> None:
        variant = {"best_mean": best_mean, "unplayed": unplayed, "pool": pool}
        super().__init__(seed, beta=beta, rule=rule, **variant)


class HTTTS(top_two.HTTTS):
    """Hyperband's brackets of new arms, with top-two Thompson sampling in place of halving.

    The brackets share `budget` equally. `max_resource` and `eta` set only their sizes; by default
    `max_resource` is the largest power of `eta` at which Hyperband would fit the budget.
    `beta` and `rule` are as for `DTTTS`. A pull costs O(the bracket's arms).
    Reference: Shang, Kaufmann and Valko (2019).

    >>> import fastbandit as fb
    >>> fb.identify(HTTTS(81), fb.ReservoirBandit(1, 1), seed=0).counts.shape  # 9 + 5 + 3 arms
    (1, 17)
    """

    def __init__(
        self,
        budget: int,
        max_resource: int | None = None,
        eta: int = 3,
        *,
        beta: float = 0.5,
        rule: Rule | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed, budget=budget, max_resource=max_resource, eta=eta, beta=beta, rule=rule
        )


class ISHA(SequentialHalving):
    """Sequential Halving on as many arms as fit: the largest K with K ceil(log2 K) <= budget.

    A pull costs what it does in `SequentialHalving`. Reference: Aziz (2019).

    >>> len(ISHA(384).arms), len(ISHA(896).arms)
    (64, 128)
    """

    def __init__(self, budget: int, *, seed: Seed = None) -> None:
        budget = checks.count("budget", budget, 2)
        n_arms = max(min(2**rounds, budget // rounds) for rounds in range(1, budget.bit_length()))
        super().__init__(n_arms, budget, seed=seed)


class Hyperband(quotas.Hyperband):
    """Successive halving in brackets, from many arms with few pulls to few arms with many.

    A rung brings each of its arms up to its resource in pulls, and the best one in `eta` by mean
    go on. The answer is the best mean among the arms that had `max_resource` pulls. To tune with
    it, see `tune(method="hyperband")`. A pull costs O(1). Reference: Li et al. (2018).

    >>> Hyperband(9).brackets
    [[(9, 1), (3, 3), (1, 9)], [(5, 3), (1, 9)], [(3, 9)]]
    """

    def __init__(self, max_resource: int, eta: int = 3, *, seed: Seed = None) -> None:
        super().__init__(seed, max_resource=max_resource, eta=eta)

    @property
    def brackets(self) -> list[list[tuple[int, int]]]:
        """For each bracket, most aggressive first, its (configurations, resource) rungs."""
        return Brackets(**self._settings).table()


class SiRI(quotas.SiRI):
    """Take a number of arms set by the reservoir's tail, then keep doubling the best index's pulls.

    An arm is within e of the best mean with a probability of order e ** `tail`, which is b for
    Beta(a, b). `share`, `confidence` and `delta` are the paper's A, C and delta. The answer is the
    most pulled arm. A doubling costs O(arms). Reference: Carpentier and Valko (2015).

    >>> import fastbandit as fb
    >>> result = fb.identify(SiRI(384), fb.ReservoirBandit(1, 1), seed=0)
    >>> result.counts.shape, result.samples
    ((1, 6), array([384]))
    """

    def __init__(
        self,
        budget: int,
        tail: float = 1.0,
        *,
        share: float = 0.3,
        confidence: float = 1.0,
        delta: float = 0.01,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed, budget=budget, tail=tail, share=share, confidence=confidence, delta=delta
        )
