"""What files of formats 1 to 4 held that today's do not."""

import io
import zipfile
from typing import Any

import numpy as np


def upgrade_container(zipped: zipfile.ZipFile, header: dict[str, Any]) -> tuple[Any, bytes]:
    """Return the header and the arrays' bytes as they would be written today."""
    header = header | {"item": _retag(header["item"])}
    if header["format"] != 1:
        return header, zipped.read("arrays")
    # Each array had a member of its own. `read` checks its checksum before NumPy parses it.
    members = (zipped.read(f"{number}.npy") for number in range(len(zipped.namelist()) - 1))
    arrays = [np.load(io.BytesIO(member), allow_pickle=False) for member in members]
    header["arrays"] = [(array.dtype.str, array.shape) for array in arrays]
    return header, b"".join(array.tobytes() for array in arrays)


def _retag(value: Any) -> Any:
    """A tuner's ranges had a tag of their own, with the same content as any distribution's."""
    if isinstance(value, dict):
        return {"scipy" if tag == "unfrozen" else tag: _retag(x) for tag, x in value.items()}
    return [_retag(item) for item in value] if isinstance(value, list) else value
