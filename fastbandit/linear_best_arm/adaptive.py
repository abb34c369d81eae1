"""Rules that choose by what the rewards have shown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from fastbandit.linear_best_arm.base import LinearSearch, Options, Stopping
from fastbandit_core.linear_best_arm import game, schedules, top_two

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class TopTwo(LinearSearch):
    def __init__(
        self,
        features: ArrayLike,
        delta: float = 0.05,
        sigma: float = 1.0,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        *,
        greedy: bool = True,
        beta: float | None = None,
        **options: Unpack[Options],
    ) -> None:
        """The arguments of `LinGame`, and two more.

        A greedy rule pulls the arm that best shows the difference between leader and challenger,
        which is often neither. `greedy=False` pulls the leader with chance `beta` (0.5 unless
        given), else the challenger; it is a baseline, and can take hundreds of times as long.
        """
        self._set_up(features, delta, sigma, epsilon, stopping, options, greedy=greedy, beta=beta)


class LinearT3C(TopTwo):
    """Top-two transportation cost for linear arms: the usual choice.

    The leader is the best arm of one posterior draw; the challenger is the arm with the least
    evidence against its beating the leader. A round costs O(K d). Its error rate is proved, its
    number of samples is not. Reference: Shang's thesis (2021), chapter 4, as L-T3C-Greedy.

    The third arm is nearly the first, and the second tells them apart:

    >>> import fastbandit as fb
    >>> features = [[1, 0], [0, 1], [0.995, 0.1]]
    >>> agent, world = LinearT3C(features, seed=0), fb.LinearBandit(features, [2, 0], seed=0)
    >>> while not agent.done:
    ...     arm = agent.select()
    ...     agent.update(arm, world.pull(arm))
    >>> agent.recommend(), int(agent.counts.argmax())
    (0, 1)
    """

    _rule = top_two.LinearT3C


class LinearTTTS(TopTwo):
    """Top-two Thompson sampling for linear arms.

    The leader is the best arm of one posterior draw; the challenger is the best arm of another,
    given that it beats the leader by more than epsilon. That law is sampled exactly, in a few
    draws of O(K d) each, however unlikely it has become that the leader loses.
    Reference: Shang's thesis (2021), chapter 4, as L-T3S-Greedy.

    >>> import fastbandit as fb
    >>> features = [[1, 0], [0, 1], [0.6, 0.6]]
    >>> fb.identify(LinearTTTS(features), fb.LinearBandit(features, [1, 1]), seed=0).recommended
    array([2])
    """

    _rule = top_two.LinearTTTS


# The compiled class comes first: it adds no fields, so Python would take the other for the layout.
class LinGapE(LinearSearch):
    """Gap-based exploration (Xu, Honda and Sugiyama, 2018), in its greedy form.

    It pulls the arm that best shows the difference between the best fitted mean and the rival
    whose lead over it could be largest. The stopping rule's threshold sets that bound's width.
    A round costs O(K d).

    >>> agent = LinGapE([[1, 0], [0, 1], [0.995, 0.1]], seed=0)
    >>> agent.update_many([0, 1, 2] * 100, [2, 0, 1.99] * 100)
    >>> agent.select()
    1
    """

    _rule = schedules.LinGapE


class LinGame(LinearSearch):
    """Best-arm identification as a game (Degenne, Menard, Shang and Valko, 2020).

    An AdaHedge learner for the leading arm proposes shares of the pulls, nature answers with the
    nearest weights under which that arm loses, and the learner is paid an optimistic gain. Pulls
    track the summed shares. The bonus and its cap are ln t, as in the authors' experiments; their
    proof of asymptotic optimality is for larger ones. A round costs O(K d^2).

    >>> import fastbandit as fb
    >>> features = [[1, 0], [0, 1], [0.6, 0.6]]
    >>> fb.identify(LinGame(features), fb.LinearBandit(features, [1, 1]), seed=0).recommended
    array([2])
    """

    _rule = game.LinGame


class LinGameC(LinearSearch):
    """`LinGame` with one learner over all pairs of an answer and an arm.

    A round costs O(K d^2 + K^2). Reference: Degenne, Menard, Shang and Valko (2020).

    >>> import fastbandit as fb
    >>> features = [[1, 0], [0, 1], [0.6, 0.6]]
    >>> fb.identify(LinGameC(features), fb.LinearBandit(features, [1, 1]), seed=0).recommended
    array([2])
    """

    _rule = game.LinGameC
