"""A user's own agent. Kept pickles name this module and class, so neither can be renamed."""

import fastbandit as fb


class Tallied(fb.ThompsonSampling):
    def __init__(self, arms, owner, seed=None):
        super().__init__(arms, seed=seed)
        self.owner, self.updates = owner, 0

    def update(self, arm, reward):
        super().update(arm, reward)
        self.updates += 1
