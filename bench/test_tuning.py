"""The tuner's own cost per trial beside Optuna's TPE."""

import copy

import numpy as np
import optuna
import pytest

import fastbandit as fb
from bench import OURS
from bench.tuning_suite import functions
from bench.tuning_suite.contestants import optuna_distribution

SPACES = {"2 parameters": functions.BRANIN, "7 mixed parameters": functions.TRAINING}
SPACES["10 parameters"] = functions.LEVY


def noisy(source, noise):
    shortfall, rng = source.shortfall(None), np.random.default_rng(0)
    return lambda params: shortfall(params) + noise * rng.normal()


def step_ours(tuner, objective, n):
    for _ in range(n):
        trial = tuner.ask()
        tuner.tell(trial, objective(trial.params))


def step_optuna(study, objective, distributions, n):
    for _ in range(n):
        trial = study.ask(distributions)
        study.tell(trial, objective(trial.params))


@pytest.mark.parametrize("contestant", [OURS, "Optuna TPE"])
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("trials", [100, 1000])
def test_trial(race, contestant, noise, space, trials):
    """The stretch from 0.9 to 1.1 times `trials`, long enough to hold a refit of our model."""
    source, first, steps = SPACES[space], trials * 9 // 10, trials // 5
    task = f"A trial at {trials:,}, {space}, {'noisy' if noise else 'exact'}"
    objective, tuner = noisy(source, noise), fb.Tuner(source.space, "minimize", seed=0)
    step_ours(tuner, objective, first)
    if contestant == OURS:
        race(task, OURS, step_ours, steps, lambda: (copy.copy(tuner), objective, steps), repeats=3)
        return
    distributions = {name: optuna_distribution(law) for name, law in source.space.items()}
    past = [
        optuna.create_trial(params=dict(t.params), distributions=distributions, value=t.value)
        for t in tuner.trials
    ]

    def setup():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        study.add_trials(past)
        step_optuna(study, objective, distributions, 1)
        return study, objective, distributions, steps

    race(task, contestant, step_optuna, steps, setup, target=2, repeats=3 if trials < 500 else 1)
