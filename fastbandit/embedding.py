"""Building extensions against fastbandit."""

import os

import fastbandit_core

__all__ = ["get_include"]


def get_include() -> str:
    """The folder of fastbandit.h, to add to the `include_dirs` of a C, C++ or Cython extension."""
    return os.path.join(os.path.dirname(fastbandit_core.__file__), "include")
