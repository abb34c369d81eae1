"""Lists and compiles the extensions: every .pyx under src/ is one."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/fastbandit_core")
KERNELS = CORE / "numerics/kernels"
INCLUDE = CORE / "include"
CHECKED = os.environ.get("FASTBANDIT_CHECKED") == "1"  # a slow build that checks every index
GENERATED = "build/checked" if CHECKED else "build/cython"
# Memoryview support is compiled once, not into each module: a smaller, quicker build and import.
SHARED = "fastbandit_core._shared"

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "binding": False,  # plain method descriptors are the cheapest to call
    "embedsignature": True,
    "embedsignature.format": "clinic",
}
GNU_FLAGS = [] if CHECKED else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
FLAGS = [] if sys.platform == "win32" else GNU_FLAGS


def extension(source: Path) -> Extension:
    is_table = source == KERNELS / "table.pyx"
    return Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [path.as_posix() for path in [source, *sorted(KERNELS.glob("*.c") if is_table else [])]],
        depends=[path.as_posix() for path in (CORE if is_table else INCLUDE).rglob("*.h")],
        include_dirs=[INCLUDE.as_posix(), np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


# Cython's worker processes import this file again on macOS and Windows.
if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            [
                Extension(SHARED, [f"{GENERATED}/_shared.c"], extra_compile_args=FLAGS),
                *map(extension, sorted(CORE.rglob("*.pyx"))),
            ],
            include_path=["src"],
            build_dir=GENERATED,
            nthreads=os.cpu_count(),
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED,
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
