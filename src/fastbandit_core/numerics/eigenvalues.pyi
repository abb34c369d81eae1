# For compiled callers only: see eigenvalues.pxd.
