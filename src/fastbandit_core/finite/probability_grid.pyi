# For compiled callers only: see probability_grid.pxd.
