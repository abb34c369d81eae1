"""Tabular HyperAgent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastbandit_core.episodic import tabular

if TYPE_CHECKING:
    from fastbandit._typing import Seed


class TabularHyperAgent(tabular.TabularHyperAgent):
    """Plan on randomly perturbed values, once an episode (Li, Xu, Han and Luo, 2024).

    `states` and `actions` are counts, or Gymnasium `Discrete` spaces. Each state and action keeps
    a vector of `index_dim` numbers, whose squared length follows the posterior variance of its
    reward under noise `sigma` and the prior N(prior_mean, prior_std**2). An episode draws a normal
    index for each state, adds its product with these vectors to the estimated rewards, solves the
    estimated task, and acts greedily. Those three settings are in the rewards' units, and their
    defaults suit rewards of about 1.

    An update is O(index_dim). A plan is O(states actions index_dim), plus sweeps over the
    transitions seen: two if moves only ever lead to higher-numbered states, otherwise as many as
    value iteration needs, up to 10,000. There is room for `max_transitions` distinct transitions:
    by default 16 for each state and action, and at least 2**18.

    >>> import fastbandit as fb
    >>> env = fb.DeepSea(20, seed=0)
    >>> agent = TabularHyperAgent(env.n_states, env.n_actions, seed=0)
    >>> bool(fb.play_episodes(agent, env, 2000).returns.max() > 0.98)
    True
    """

    def __init__(
        self,
        states: Any,
        actions: Any,
        *,
        index_dim: int = 4,
        sigma: float = 0.01,
        prior_std: float = 1.0,
        prior_mean: float = 0.0,
        discount: float = 0.99,
        max_transitions: int | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed,
            states=states,
            actions=actions,
            index_dim=index_dim,
            sigma=sigma,
            prior_std=prior_std,
            prior_mean=prior_mean,
            discount=discount,
            max_transitions=max_transitions,
        )
