"""A contextual bandit that takes contexts as they come, with nothing to encode or tune."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from fastbandit.table import Table
from fastbandit_core.contextual import agent

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from fastbandit._typing import Arms, Seed

__all__ = ["ContextualBandit"]


class ContextualBandit(agent.ContextualBandit):
    """Choose an arm for a context of raw values: numbers, categories, text, tags, times and more.

    `arms` is a count, a list of labels, or a dict from each label to that arm's features, which
    are raw values too. `explore` scales the exploration, and 0 plays greedily. Every arm on offer
    is chosen with probability at least `min_share`. At most `max_weights` weights are kept, at 80
    bytes each; beyond that, new ones replace those that were seldom updated.

    It draws each arm's reward from a Bayesian regression on hashed features, corrected by the
    nearest earlier rounds. While contexts predict no better than the arms' means do, it is
    Thompson sampling on those.

    >>> bandit = ContextualBandit(["tea", "juice"], seed=0)
    >>> cold, warm = {"degrees": 3, "sky": "snow"}, {"degrees": 28, "sky": "sun"}
    >>> for context, wanted in [(cold, "tea"), (warm, "juice")] * 50:
    ...     arm = bandit.select(context)
    ...     bandit.update(arm, context, arm == wanted)
    >>> bandit.select({"degrees": 1, "sky": None}), bandit.select({"sky": "sun"})
    ('tea', 'juice')
    """

    def __init__(
        self,
        arms: Arms | Mapping[Any, Any],
        *,
        explore: float = 1.0,
        min_share: float = 0.0,
        max_weights: int = 2**21,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed, arms=arms, explore=explore, min_share=min_share, max_weights=max_weights
        )

    def summary(self, context: Any = None) -> Table:
        """Each arm's pulls and mean reward; in a context, its prediction and probability too."""
        with self._lock:  # Other threads may add and remove arms.
            columns: dict[str, Any] = {"arm": self.arms, "pulls": self.counts, "mean": self.means}
            if context is not None:
                probabilities, predictions = self.probabilities(context), self.predict([context])[0]
                columns |= {"prediction": predictions, "probability": probabilities}
        return Table(columns)

    def add_arm(self, label: Hashable, features: Any = None) -> None:
        """Add an arm, last in the order. It starts from the arms with features like its own."""
        self._rearrange(lambda names: names.plus([label]), [features])

    def remove_arm(self, label: Hashable) -> None:
        """Drop an arm. What it showed about its features is kept."""
        self.remove_arms([label])

    def add_arms(self, labels: Iterable[Hashable] | Mapping[Any, Any]) -> None:
        """Add all of these or none. A dict gives each label's features."""
        if isinstance(labels, Mapping):
            added = dict(labels)
            self._rearrange(lambda names: names.plus(list(added)), list(added.values()))
        else:
            self._rearrange(lambda names: names.plus(labels), None)

    def remove_arms(self, labels: Iterable[Hashable]) -> None:
        """Drop all of these or none, at about the cost of dropping one."""
        self._rearrange(lambda names: names.minus(labels), None)

    def merge(self, other: object, since: object = None) -> NoReturn:
        """Refuse, because what two agents have learned cannot be added up."""
        raise TypeError("ContextualBandits cannot be merged: pass the other's rows to update_many")

    def agent(self, arm: Hashable) -> NoReturn:
        """Refuse, because the arms share one model."""
        raise TypeError("a ContextualBandit has no agent for each arm: see predict(context)")
