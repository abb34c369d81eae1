# For compiled callers only: see top_k.pxd.
