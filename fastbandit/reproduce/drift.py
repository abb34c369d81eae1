"""What a discount or a window gains when the best arm keeps changing."""

import fastbandit as fb
from fastbandit.reproduce import Options, Report

MEANS = [[0.7, 0.4, 0.3], [0.3, 0.4, 0.7], [0.3, 0.7, 0.4]]
PERIOD = 2000


def run(options: Options) -> Report:
    agents = {
        "Thompson": fb.ThompsonSampling(3),
        "Thompson, discount=0.995": fb.ThompsonSampling(3, discount=0.995),
        "Thompson, window=400": fb.ThompsonSampling(3, window=400),
        "KL-UCB": fb.KLUCB(3),
        "KL-UCB, discount=0.995": fb.KLUCB(3, discount=0.995),
        "KL-UCB, window=400": fb.KLUCB(3, window=400),
    }
    env, runs = fb.ChangingBandit(MEANS, PERIOD), 5 if options.quick else 200
    table = fb.compare(agents, env, 10 * PERIOD, runs, options.seed, options.n_jobs)
    title = f"Three arms whose means change every {PERIOD:,} rounds"
    return Report({title: table}, lambda figure: table.plot(figure.subplots()).set_title(title))
