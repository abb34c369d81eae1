"""Every file and pickle that a release wrote opens with the values recorded for it."""

import pytest

import fastbandit as fb
from tests.saved import FOLDER, kept_files, load
from tests.saved.observe import observe
from tests.saved.records import differences, recorded

EXTRAS = {"torch": ("neural", "DQN", "HyperAgent", "HyperDQN"), "optuna": ("TopTwoSampler",)}


@pytest.mark.parametrize(
    "file", kept_files(), ids=lambda file: f"format{file.relative_to(FOLDER).parts[0]}-{file.name}"
)
def test_kept(file):
    for extra, names in EXTRAS.items():
        if file.name.startswith(names):
            pytest.importorskip(extra)
    record = recorded(file)
    assert record, "this file has no record: run python -m tests.saved"
    wrong = differences(observe(load(file)), record)
    assert not wrong, "\n".join(wrong.values())


def test_an_agent_with_the_right_means_and_wrong_variances_is_noticed():
    file = FOLDER / "1" / "ThompsonSampling-student.fb"
    right = load(file)
    wrong = fb.ThompsonSampling(right.arms, fb.Gaussian())
    wrong.update_totals(right.arms, right.counts, right.counts * right.means, [25, 25, 25])
    wrong.believed = right.believed
    keys = differences(observe(wrong), recorded(file))
    assert "sampling after 0" in keys
    assert all(key.startswith("sampling") for key in keys)
