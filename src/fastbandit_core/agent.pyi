from fastbandit_core.base.component import Component

class Agent(Component):
    @property
    def _can_stop(self) -> bool: ...
