"""Timings. A test's `contestant` parameter names who is timed, and without one it is `OURS`."""

OURS = "fastbandit"
