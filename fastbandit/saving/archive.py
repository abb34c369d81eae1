"""The container: a zip file of a JSON header and the arrays' bytes, each with a checksum."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastbandit.saving.atomic import BUFFER_SIZE, replacing
from fastbandit_core import __version__
from fastbandit_core.base.saving import FORMAT

HEADER, ARRAYS = "fastbandit.json", "arrays"
NUMERIC = "biuf"
ZIP_START = b"PK\x03\x04"


def write(path: str | os.PathLike[str], description: Any, arrays: list[NDArray[Any]]) -> None:
    header = {
        "format": FORMAT,
        "written by": __version__,
        "item": description,
        "arrays": [(array.dtype.str, array.shape) for array in arrays],
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        with zipped.open(ARRAYS, "w", force_zip64=True) as member:
            for array in arrays:
                member.write(array.ravel().view(np.uint8).data)


def read(path: str | os.PathLike[str]) -> tuple[Any, list[NDArray[Any]]]:
    with open(os.fspath(path), "rb", BUFFER_SIZE) as file:
        return _read(os.fspath(path), file if file.seekable() else io.BytesIO(file.read()))


def _read(name: str, file: BinaryIO) -> tuple[Any, list[NDArray[Any]]]:
    start = file.read(100)
    if not ZIP_START.startswith(start[:4]):
        raise ValueError(f"{name} is damaged, or was not written by fastbandit.save")
    if len(start) < 100 or not zipfile.is_zipfile(file):
        raise ValueError(f"{name} is truncated, or damaged at its end")
    try:
        with zipfile.ZipFile(file) as zipped:
            # Compression would let a small file claim any amount of memory.
            if any(member.compress_type != zipfile.ZIP_STORED for member in zipped.infolist()):
                raise ValueError("a member is compressed")
            header = json.loads(zipped.read(HEADER))  # `read` checks the member's checksum.
            if header["format"] < FORMAT:
                from fastbandit_core.legacy.container import upgrade_container

                header, content = upgrade_container(zipped, header)
                return header["item"], list(_split(content, header["arrays"]))
            if header["format"] == FORMAT:
                return header["item"], list(_split(zipped.read(ARRAYS), header["arrays"]))
    except Exception as error:  # For a damaged file, zipfile alone raises half a dozen types.
        raise ValueError(f"{name} is damaged, or was not written by fastbandit: {error}") from error
    raise ValueError(
        f"{name} is in format {header['format']}, which needs a newer fastbandit than this one"
    )


def _split(content: bytes, layout: list[Any]) -> Iterator[NDArray[Any]]:
    start = 0
    for code, shape in layout:
        if np.dtype(code).kind not in NUMERIC:
            raise ValueError("an array does not hold numbers")
        array = np.ndarray(shape, code, content, start)
        start += array.nbytes
        yield array
