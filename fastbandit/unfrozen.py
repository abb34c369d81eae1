"""Tuners that 0.4.0 pickled name this module and class."""

from fastbandit_core.legacy import tuner

Unfrozen = tuner.Unfrozen
