"""Each tuner, with its default settings, as a function that returns the parameters it names."""

import json
from functools import partial

import numpy as np
import optuna

import fastbandit as fb
from bench.tuning_suite.tasks import draw

optuna.logging.set_verbosity(optuna.logging.ERROR)


def optuna_distribution(law):
    if isinstance(law, list):
        return optuna.distributions.CategoricalDistribution(law)
    low, high = law.support()
    if law.dist.name == "randint":
        return optuna.distributions.IntDistribution(int(low), int(high))
    return optuna.distributions.FloatDistribution(low, high, log=law.dist.name == "loguniform")


def with_optuna(sampler, objective, space, budget, seed):
    study = optuna.create_study(sampler=sampler(seed=seed))
    distributions = {name: optuna_distribution(law) for name, law in space.items()}
    for _ in range(budget):
        trial = study.ask(distributions)
        study.tell(trial, objective(trial.params))
    return study.best_params


def at_random(objective, space, budget, seed):
    return min(draw(space, budget, np.random.default_rng(seed)), key=objective)


def with_ours(method, objective, space, budget, seed):
    return fb.tune(objective, space, budget, "minimize", method, seed, progress=False).best_params


PEERS = {
    "random": at_random,
    "TPE": partial(with_optuna, optuna.samplers.TPESampler),
    "GP": partial(with_optuna, optuna.samplers.GPSampler),
}


def shortfalls(contestant, task, noisy, seeds, cache):
    """The true shortfall of what is returned, for each seed. Peers' results are kept on disk."""
    path = cache / f"{task.name}, {contestant}, {'noisy' if noisy else 'exact'}.json"
    found = json.loads(path.read_text()) if path.exists() else []
    search = PEERS.get(contestant) or partial(with_ours, contestant)
    for seed in range(len(found), seeds):
        params = search(task.objective(noisy, seed), task.space, task.budget, seed)
        found.append(task.shortfall(params))
        if contestant in PEERS:
            path.write_text(json.dumps(found))
    return np.array(found[:seeds])
