"""The compiled core of fastbandit."""

__version__ = "0.5.0"
