"""Replacing a file whole or not at all, even if the process or the machine stops."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

BUFFER_SIZE = 1 << 16  # zipfile seeks back and forth, which is free inside the buffer.


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file, which takes the place of `path` if the block succeeds."""
    path = os.fspath(path)
    old = _existing(path)
    target = os.path.realpath(path) if os.path.islink(path) else path  # `open` follows links too.
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(16).hex()}.tmp")
    try:
        with open(temporary, "xb", BUFFER_SIZE) as file:
            if old is not None:
                _keep_owner(file.fileno(), old, path)  # It goes first, as it can clear mode bits.
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:  # The user never saw it.
            raise OSError(error.errno, error.strerror, path) from None
        raise
    _sync_folder(folder or os.curdir)


def _existing(path: str) -> os.stat_result | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file, and saving would replace it with one")
    return status


def _keep_owner(descriptor: int, old: os.stat_result, path: str) -> None:
    new = os.fstat(descriptor)
    if sys.platform != "win32" and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(descriptor, old.st_uid, old.st_gid)
        except OSError:
            reason = "Saving would change the file's owner or group; remove it or save elsewhere"
            raise PermissionError(errno.EPERM, reason, path) from None


def _sync_folder(folder: str) -> None:
    """A rename survives a power cut only once its folder is on the disk."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows opens no folder, and elsewhere one may be write-only.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot do it.
            raise
    finally:
        os.close(descriptor)
