from typing import Any

from numpy.typing import NDArray

from fastbandit_core.environment import Environment

class ClassificationBandit(Environment):
    @property
    def features(self) -> Any: ...
    @property
    def classes(self) -> NDArray[Any]: ...
