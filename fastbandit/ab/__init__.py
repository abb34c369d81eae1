"""A/B tests on a table of events. docs/ab-tests.md describes them, and has their proofs."""

import fastbandit.best_arm  # noqa: F401 (fastbandit/__init__.py says why)
from fastbandit.ab.experiment import ABTest
from fastbandit.ab.metrics import Guardrail
from fastbandit.ab.report import ABReport

__all__ = ["ABReport", "ABTest", "Guardrail"]
