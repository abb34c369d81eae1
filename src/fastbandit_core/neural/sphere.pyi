from typing import Any

from numpy.typing import NDArray

def to_indices(normals: NDArray[Any], radius: float) -> NDArray[Any]: ...
