"""The regret of one pull, for the loops of other frameworks."""

from fastbandit_core.actor cimport require_built
from fastbandit_core.environment cimport Environment

from fastbandit_core import checks


def regret_of(Environment env not None, arm):
    """Of pulling this arm now. Reading `means` instead would copy them all."""
    require_built(env)
    if type(arm) is not int or not 0 <= arm < env.offer.n_options:
        arm = checks.count("arm", arm, 0, env.offer.n_options - 1)
    return env.highest - env.truth[<Py_ssize_t> arm]
