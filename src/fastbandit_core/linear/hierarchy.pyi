# For compiled callers only: see hierarchy.pxd.
