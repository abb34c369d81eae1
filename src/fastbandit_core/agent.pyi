from fastbandit_core.actor import Actor

class Agent(Actor):
    @property
    def _can_stop(self) -> bool: ...
