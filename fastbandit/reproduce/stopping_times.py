"""Mean samples of seven best-arm rules on four instances, beside the published figures."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._best_arm import DELTA, INSTANCES, RULES, agent

# Read by eye from the plots in Shang's thesis, in the order of RULES.
PUBLISHED = {
    "Gaussian mu1": (665, 680, 750, 750, 605, 945, 1180),
    "Gaussian mu2": (2020, 1920, 1970, 2060, 1770, 2710, 3560),
    "Bernoulli mu1": (169, 162, np.nan, 187, 159, 259, 318),
    "Bernoulli mu2": (127, 117, np.nan, 131, 121, 178, 229),
}
SETTINGS = {
    "heuristic": ("heuristic", True),
    "theorem": ("theorem", True),
    "mixture": ("mixture", True),
    "default": ("mixture", False),
}


def _table(instance: str, options: Options) -> fb.Table:
    runs, env = 5 if options.quick else 1000, INSTANCES[instance][1]
    means = {name: np.full(len(RULES), np.nan) for name in SETTINGS}
    wrong, error = dict.fromkeys(SETTINGS, 0), 0.0
    for name, setting in SETTINGS.items():
        for row, rule in enumerate(RULES):
            if (player := agent(rule, instance, *setting)) is not None:
                result = fb.identify(player, env, runs, options.seed, options.n_jobs)
                means[name][row] = result.samples.mean()
                error = max(error, standard_error(result.samples) / means[name][row])
                wrong[name] = max(wrong[name], int(np.sum(~result.correct)))
    ratios = means["heuristic"] / PUBLISHED[instance]
    columns = {
        "rule": list(RULES),
        "published": np.array(PUBLISHED[instance], float),
        "heuristic": means.pop("heuristic").round(),
        "difference": [f"{ratio - 1:+.0%}" if ratio > 0 else "-" for ratio in ratios],
        **{name: values.round() for name, values in means.items()},
    }
    worst = ", ".join(f"{name} {count}" for name, count in wrong.items())
    notes = [
        f"{runs:,} runs each; standard errors are at most {error:.1%}. Beta is 1/2, but adaptive "
        "in the default.",
        f"Most wrong answers of any rule: {worst}.",
    ]
    return fb.Table(columns, notes)


def run(options: Options) -> Report:
    tables = {f"{name}, delta = {DELTA}": _table(name, options) for name in INSTANCES}

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 7)
        rows, shown = np.arange(len(RULES)), ("published", "heuristic", "default", "theorem")
        for ax, (title, table) in zip(figure.subplots(2, 2).flat, tables.items(), strict=True):
            for i, name in enumerate(shown):
                ax.barh(rows + (i - 1.5) / 5, table[name], 1 / 5, label=name)
            ax.set(title=title, xlabel="mean samples", yticks=rows, yticklabels=list(RULES))
            ax.invert_yaxis()
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)

    return Report(tables, draw)
