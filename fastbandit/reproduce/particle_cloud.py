"""Ensemble++'s particles follow the exact posterior's ellipse as data arrive."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.table import Table

STAGES = [0, 1, 5, 50]
RADIUS = np.sqrt(-2 * np.log(0.05))  # of the circle that holds 95% of a standard normal


def run(options: Options) -> Report:
    env = fb.LinearBandit([[1, 0.2], [0.8, 0.6], [0.2, 1]], [0.9, -0.5], 0.5, seed=options.seed)
    agent = fb.EnsemblePlusPlus(2, 200, sigma=0.5, prior_variance=1, seed=options.seed)
    views, eigenvalues, inside = [], [], []
    for stage in STAGES:
        while agent.count < stage:
            arm = agent.select(env.features)
            agent.update(env.features[arm], env.pull(arm))
        root = np.linalg.cholesky(agent.covariance())
        views.append((agent.members, agent.mean, root))
        eigenvalues.append(agent.tracking())
        whitened = np.linalg.solve(root, (agent.members - agent.mean).T)
        inside.append(np.mean(np.linalg.norm(whitened, axis=0) < RADIUS))
    low, high = np.transpose(eigenvalues)
    columns = {"rewards": STAGES, "in the ellipse": inside, "least": low, "greatest": high}
    note = "The last two are eigenvalues of covariance^-1 A A^T; the ellipse holds 95%."

    def draw(figure: Any) -> None:
        figure.set_size_inches(12, 3.6)
        angles = np.linspace(0, 2 * np.pi, 200)
        circle = RADIUS * np.array([np.cos(angles), np.sin(angles)])
        panels = figure.subplots(1, len(STAGES), sharex=True, sharey=True)
        for ax, stage, (members, mean, root) in zip(panels, STAGES, views, strict=True):
            plots.axes(ax, "weight 1", "weight 2").set(title=f"rewards: {stage}", aspect=1)
            ax.plot(*members.T, ".", markersize=3, label="particles")
            ax.plot(*(mean[:, None] + root @ circle), label="exact posterior, 95%")
            ax.plot(*env.theta, "k+", markersize=10, label="truth")
        panels[-1].legend(frameon=False)

    return Report({"200 particles in two dimensions": Table(columns, [note])}, draw)
