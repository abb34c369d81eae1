# For compiled callers only: see teaching.pxd.
