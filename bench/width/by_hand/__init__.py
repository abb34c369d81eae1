"""The peers that no library has, as a competent user would write them."""

import os
from contextlib import contextmanager


@contextmanager
def replacing(path):
    """A file that takes the path's place whole or not at all, as ours do."""
    with open(f"{path}.tmp", "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)
