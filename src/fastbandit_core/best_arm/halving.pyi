# For compiled callers only: see halving.pxd.
