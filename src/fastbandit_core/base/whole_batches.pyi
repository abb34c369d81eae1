# For compiled callers only: see whole_batches.pxd.
