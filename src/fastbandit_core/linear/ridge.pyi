from fastbandit_core.linear.posterior import LinearPosterior

MAX_DIM: int

class RidgePosterior(LinearPosterior): ...
