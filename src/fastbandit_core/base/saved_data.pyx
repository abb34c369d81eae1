"""The named arrays of a saved state."""

import numpy as np


cdef class SavedData:
    def __cinit__(self, dict arrays not None, str prefix=""):
        self.arrays, self.prefix = arrays, prefix

    cdef put(self, str name, values):
        self.arrays[self.prefix + name] = np.array(values, order="C")

    cdef get(self, str name, tuple shape, dtype=float):
        name = self.prefix + name
        array = self.arrays.get(name)
        if not isinstance(array, np.ndarray):
            raise does_not_fit(name, "is missing")
        if array.shape != shape:
            array = reshaped(name, array, shape)
        if array.dtype == dtype:
            return array
        if array.dtype.kind in ("biuf" if np.dtype(dtype).kind == "f" else "biu"):
            if np.array_equal(converted := array.astype(dtype), array, equal_nan=True):
                return converted
        raise does_not_fit(name, "has the wrong type")

    cdef SavedData under(self, str name):
        return SavedData(self.arrays, f"{self.prefix}{name}.") if name else self


cdef reshaped(str name, array, tuple shape):
    """A flat array of the right size will do, since only its owner knows what shape it has."""
    if array.ndim == len(shape):
        if all([wanted in (-1, length) for wanted, length in zip(shape, array.shape)]):
            return array
    elif array.ndim == 1 and -1 not in shape and array.size == np.prod(shape):
        return array.reshape(shape)
    raise does_not_fit(name, "has the wrong shape")


cdef does_not_fit(str name, str fault):
    return ValueError(f"the saved state does not fit: {name} {fault}")
