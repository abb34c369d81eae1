# For compiled callers only: see quadrature.pxd.
