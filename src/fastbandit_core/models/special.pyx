"""Binds SciPy's distribution functions for the posteriors. Import it before using them."""

from scipy.special cimport cython_special as scipy

from fastbandit_core.models.posterior cimport special


cdef double beta_cdf(double a, double b, double x) noexcept nogil:
    return scipy.betainc(a, b, x)


cdef double beta_quantile(double a, double b, double p) noexcept nogil:
    return scipy.betaincinv(a, b, p)


cdef double gamma_survival(double shape, double x) noexcept nogil:
    return scipy.gammaincc(shape, x)


cdef double gamma_survival_inverse(double shape, double p) noexcept nogil:
    return scipy.gammainccinv(shape, p)


cdef double student_cdf(double freedom, double t) noexcept nogil:
    return scipy.stdtr(freedom, t)


cdef double student_quantile(double freedom, double p) noexcept nogil:
    return scipy.stdtrit(freedom, p)


cdef double normal_quantile(double p) noexcept nogil:
    return scipy.ndtri(p)


special.beta_cdf, special.beta_quantile = beta_cdf, beta_quantile
special.gamma_survival, special.gamma_survival_inverse = gamma_survival, gamma_survival_inverse
special.student_cdf, special.student_quantile = student_cdf, student_quantile
special.normal_quantile = normal_quantile
