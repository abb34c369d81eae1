# For compiled callers only: see crowd.pxd.
