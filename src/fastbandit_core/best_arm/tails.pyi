# For compiled callers only: see tails.pxd.
