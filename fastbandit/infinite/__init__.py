"""Finding a good arm when there are more than could ever be tried."""

from fastbandit.infinite.agents import DTTTS, HTTTS, ISHA, Hyperband, SiRI
from fastbandit.infinite.reservoir import ReservoirBandit

__all__ = ["DTTTS", "HTTTS", "ISHA", "Hyperband", "ReservoirBandit", "SiRI"]
