"""Decide what to try next: earn while learning, or find the best option."""

from fastbandit.best_arm import *
from fastbandit.embedding import *
from fastbandit.environments import *
from fastbandit.episodic import *
from fastbandit.experiments import *
from fastbandit.infinite import *
from fastbandit.linear import *
from fastbandit.linear_best_arm import *
from fastbandit.models import *
from fastbandit.nonlinear import *
from fastbandit.offline import *
from fastbandit.regret import *
from fastbandit.saving import *
from fastbandit.table import Table as Table
from fastbandit.tuning import *
from fastbandit_core.kernels.table import instruction_set as instruction_set

__version__ = "0.1.0"
