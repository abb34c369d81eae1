"""The container: a zip file of a JSON manifest and the arrays' bytes, each with a checksum."""

import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastbandit_core import __version__
from fastbandit_core.base.saving import FORMAT

MANIFEST, ARRAYS = "fastbandit.json", "arrays"
NUMERIC = "biuf"
BUFFER = 1 << 16  # zipfile goes back and forth, which is free inside the buffer
ZIP_START = b"PK\x03\x04"


def write(path: str | os.PathLike[str], description: Any, arrays: list[NDArray[Any]]) -> None:
    manifest = {
        "format": FORMAT,
        "written by": __version__,
        "item": description,
        "arrays": [(array.dtype.str, array.shape) for array in arrays],
    }
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)  # as open() would
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:40]}.{os.urandom(16).hex()}.tmp")
    try:
        with open(draft, "xb", BUFFER) as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)  # a private file stays private
            with zipfile.ZipFile(file, "w") as zipped:
                zipped.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))
                with zipped.open(ARRAYS, "w", force_zip64=True) as member:
                    for array in arrays:
                        member.write(array.ravel().view(np.uint8).data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:  # a name that nobody gave
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _arrays(zipped: zipfile.ZipFile, manifest: Any) -> Iterator[NDArray[Any]]:
    # read() checks a member's checksum before anything in it is believed.
    if manifest["format"] == 1:
        for number in range(len(zipped.namelist()) - 1):
            yield np.load(io.BytesIO(zipped.read(f"{number}.npy")), allow_pickle=False)
        return
    content, start = zipped.read(ARRAYS), 0
    for code, shape in manifest["arrays"]:
        if np.dtype(code).kind not in NUMERIC:
            raise ValueError("an array does not hold numbers")
        array = np.ndarray(shape, code, content, start)
        start += array.nbytes
        yield array


def read(path: str | os.PathLike[str]) -> tuple[Any, list[NDArray[Any]]]:
    with open(os.fspath(path), "rb", BUFFER) as file:
        return _read(os.fspath(path), file if file.seekable() else io.BytesIO(file.read()))


def _read(name: str, content: BinaryIO) -> tuple[Any, list[NDArray[Any]]]:
    start = content.read(100)
    if not ZIP_START.startswith(start[:4]):
        raise ValueError(f"{name} is damaged, or was not written by fastbandit.save")
    if len(start) < 100 or not zipfile.is_zipfile(content):
        raise ValueError(f"{name} is truncated, or damaged at its end")
    try:
        with zipfile.ZipFile(content) as zipped:
            # Compression would let a small file claim any amount of memory.
            if any(member.compress_type != zipfile.ZIP_STORED for member in zipped.infolist()):
                raise ValueError("a member is compressed")
            manifest = json.loads(zipped.read(MANIFEST))
            if manifest["format"] <= FORMAT:
                return manifest["item"], list(_arrays(zipped, manifest))
    except Exception as error:  # zipfile alone has half a dozen ways to say so
        raise ValueError(f"{name} is damaged, or was not written by fastbandit: {error}") from error
    raise ValueError(
        f"{name} is in format {manifest['format']}, which needs a newer fastbandit than this one"
    )
