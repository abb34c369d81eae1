"""What all searches over finitely many arms share: a goal and a verdict."""

import warnings

import numpy as np

from fastbandit_core.base.component cimport require_built

from fastbandit_core.base import checks


cdef class ArmSearch(FiniteAgent):
    cdef build_goal(self):
        settings = self.settings
        direction = checks.option("direction", settings["direction"], ("maximize", "minimize"))
        self.sign = 1 if direction == "maximize" else -1
        delta = checks.real("delta", settings["delta"], 0, 1, "()")
        settings["delta"] = checks.real("delta", delta, 1e-300, 1, "[)")
        self.keep_count("done", &self.done)
        self.keep_count("verdict", &self.verdict)
        self.every_arm = np.arange(self.n_arms, dtype=np.intp)

    cdef int validate_state(self) except -1:
        FiniteAgent.validate_state(self)
        return self.require_range("verdict", 0, self.n_arms - 1)

    cdef int warn(self, str reason) except -1:
        self.warned = True
        warnings.warn(reason, UserWarning)
        return 0

    @property
    def done(self):
        """Whether the answer is in. Once it is, it stands, whatever rewards follow."""
        require_built(self)
        return self.done != 0

    def recommend(self):
        """The answer if `done`; until then, the arm with the best estimated mean."""
        require_built(self)
        return self.label(self.answer())

    def _position(self, arm, str name="arm"):
        require_built(self)
        return self.names.search(arm, name)
