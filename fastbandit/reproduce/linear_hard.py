"""Linear arms where the most useful arm cannot win: samples taken, and of which arms."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._linear_best_arm import PAPER, RULES, figures, hard, study, table

ANGLES = {"0.1": 0.1, "pi/6": np.pi / 6, "pi/4": np.pi / 4}
# Mean samples by angle and delta, from Shang's thesis (2021), chapter 4, and its code.
PUBLISHED: dict[tuple[str, float], dict[str, float]] = {
    ("0.1", 0.01): {"LinGame": 7135, "LinGameC": 6854, "LinearT3C": np.nan, "LinGapE": np.nan},
    ("0.1", 0.1): {"LinearT3C": 3032, "LinGapE": 9667},
    ("pi/4", 0.1): {"LinearT3C": 86.7, "LinGapE": 89.7, "plain LinearT3C": 268},
    ("pi/6", 0.01): {
        **{"LinGame": 283, "LinGameC": 311, "LinGapE": 276},
        **{"XYStatic": 369, "GOptimal": 440, "uniform": 524},
    },
}


def run(options: Options) -> Report:
    runs = 4 if options.quick else 1000
    published = []
    for (angle, delta), cells in PUBLISHED.items():
        features, theta = hard(2, ANGLES[angle], 1)
        for name, expected in cells.items():
            result = study(RULES[name](features, delta, **PAPER), theta, runs, options)
            pulls = " / ".join(f"{n:.0f}" for n in result.counts.mean(axis=0))
            case = {"rule": name, "angle": angle, "delta": delta, "published": float(expected)}
            published.append({**case, **figures(result), "pulls": pulls})

    features, theta = hard(2, 0.1, 2)
    plan = fb.optimal_linear_allocation(features, theta)
    rules = {name: rule for name, rule in RULES.items() if not name.startswith("plain")}
    rules["oracle"] = lambda *args, **rest: fb.FixedDesign(*args, weights=plan.weights, **rest)
    proved, shares = [], {}
    for name, rule in rules.items():
        default = study(rule(features, 0.01), theta, runs, options)
        theorem = rule(features, 0.01, stopping="theorem", theta_bound=2)
        others = {
            column: study(agent, theta, runs, options).samples.mean()
            for column, agent in [
                ("theorem", theorem),
                ("heuristic", rule(features, 0.01, **PAPER)),
            ]
        }
        ratio = default.samples.mean() / others["theorem"]
        proved.append({"rule": name, **figures(default), **others, "over theorem": ratio})
        shares[name] = default.counts.mean(axis=0)

    offset, theta = [], np.array([19.8, 20])
    for name, settings in {"default": {}, "heuristic, ridge 1": PAPER}.items():
        result = study(fb.LinGapE(np.eye(2), 0.01, **settings), theta, runs, options)
        offset.append({"stopping": name, **figures(result)})

    def draw(figure: Any) -> None:
        figure.set_size_inches(8, 4)
        ax, left = figure.subplots(), np.zeros(len(shares))
        labels = ["arm 0, the best", "arm 1, far behind", "arm 2, nearly the best"]
        for label, pulls in zip(labels, np.transpose(list(shares.values())), strict=True):
            ax.barh(list(shares), pulls, left=left, label=label)
            left += pulls
        ax.set(xlabel="mean pulls, default stopping rule, delta 0.01", title="Angle 0.1, scale 2")
        ax.invert_yaxis()
        ax.legend(loc="upper right")

    note = f"Means of {runs} runs; error is the standard error, and wrong counts runs."
    return Report(
        {
            "Scale 1, the heuristic threshold and a ridge of 1": table(published, [note]),
            "Angle 0.1, scale 2, delta 0.01, the default threshold": table(
                proved, [f"T* is {plan.time:.2f}."]
            ),
            "LinGapE on two axes with means 19.8 and 20, delta 0.01": table(offset, []),
        },
        draw,
    )
