"""Chooses the kernels for this processor, or those that FASTBANDIT_ISA names."""

import os

from fastbandit_core.base import checks


cdef extern from "fastbandit_kernels.h":
    const Kernels *baseline_kernels()
    const Kernels *avx2_kernels()
    const Kernels *avx512_kernels()


cdef const Kernels *table(str name):
    if name == "avx512":
        return avx512_kernels()
    return avx2_kernels() if name == "avx2" else baseline_kernels()


supported = tuple([name for name in ("avx512", "avx2", "baseline") if table(name) != NULL])
instruction_set = checks.option(
    "on this processor FASTBANDIT_ISA", os.environ.get("FASTBANDIT_ISA") or supported[0], supported
)
kernels = table(instruction_set)[0]
