"""SciPy's distribution functions, bound for the posteriors. Import this before using them."""

import re

from scipy.special import cython_special

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid

from fastbandit_core.models.posterior cimport special

# The last argument is Cython's own, and is ignored.
ctypedef double (*Unary)(double, int) noexcept nogil
ctypedef double (*Binary)(double, double, int) noexcept nogil
ctypedef double (*Ternary)(double, double, double, int) noexcept nogil


cdef void *find(str name, int n_arguments) except NULL:
    """Find a function by its signature, since SciPy's releases change the exported names."""
    cdef bytes signature = f"double ({'double, ' * n_arguments}int __pyx_skip_dispatch)".encode()
    for exported, capsule in cython_special.__pyx_capi__.items():
        if re.sub(r"^__pyx_fuse_[\d_]+", "", exported) == name:
            if PyCapsule_IsValid(capsule, signature):
                return PyCapsule_GetPointer(capsule, signature)
    raise ImportError(f"this SciPy has no compiled {name} for doubles")


cdef Ternary betainc = <Ternary> find("betainc", 3), betaincinv = <Ternary> find("betaincinv", 3)
cdef Binary gammaincc = <Binary> find("gammaincc", 2)
cdef Binary gammainccinv = <Binary> find("gammainccinv", 2)
cdef Binary stdtr = <Binary> find("stdtr", 2), stdtrit = <Binary> find("stdtrit", 2)
cdef Unary ndtri = <Unary> find("ndtri", 1)


cdef double beta_cdf(double a, double b, double x) noexcept nogil:
    return betainc(a, b, x, 0)


cdef double beta_quantile(double a, double b, double p) noexcept nogil:
    return betaincinv(a, b, p, 0)


cdef double gamma_survival(double shape, double x) noexcept nogil:
    return gammaincc(shape, x, 0)


cdef double gamma_survival_inverse(double shape, double p) noexcept nogil:
    return gammainccinv(shape, p, 0)


cdef double student_cdf(double freedom, double t) noexcept nogil:
    return stdtr(freedom, t, 0)


cdef double student_quantile(double freedom, double p) noexcept nogil:
    return stdtrit(freedom, p, 0)


cdef double normal_quantile(double p) noexcept nogil:
    return ndtri(p, 0)


special.beta_cdf, special.beta_quantile = beta_cdf, beta_quantile
special.gamma_survival, special.gamma_survival_inverse = gamma_survival, gamma_survival_inverse
special.student_cdf, special.student_quantile = student_cdf, student_quantile
special.normal_quantile = normal_quantile
