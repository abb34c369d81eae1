# For compiled callers only: see arrays.pxd.
