"""Settings, saving, and what a report shows."""

import copy
import datetime as dt
import pickle
from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pytest

import fastbandit as fb
from tests.ab.traffic import assert_same, counts, daily_test, visits


@pytest.mark.parametrize(
    ("settings", "match"),
    [
        ({"arms": ["a"]}, "from 2 to 100"),
        ({"arms": "ab"}, "list of labels"),
        ({"arms": [1, "1"]}, "must differ"),
        ({"arms": ["a", None]}, "text or a number"),
        ({"metric": 3}, "name of a column"),
        ({"model": fb.Gaussian()}, r"Bounded\(low, high"),
        ({"model": fb.Poisson()}, r"Bounded\(low, high"),
        ({"control": "c"}, "control must be one of"),
        ({"window": "3m"}, "duration such as"),
        ({"window": np.timedelta64(1, "M")}, "window"),
        ({"window": -1}, "window"),
        ({"period": "0D"}, "period is too short"),
        ({"delta": 1}, "delta"),
        ({"epsilon": -1}, "epsilon"),
        ({"direction": "up"}, "direction"),
        ({"shares": [1, 0]}, "must be positive"),
        ({"shares": [1, 2, 3]}, "2 entries"),
        ({"shares": {"a": 1, "c": 1}}, "shares"),
        ({"shares": [[9, 1], [1, 1]]}, "shares"),
        ({"shares": {0: [9, 1], "2026-03-01": [1, 1]}}, "of one kind"),
        ({"covariate": "y"}, "before assignment"),
        ({"denominator_model": fb.Bounded(0, 1)}, "needs a denominator"),
        ({"guardrails": [3]}, "a guardrail"),
    ],
)
def test_bad_settings(settings, match):
    with pytest.raises((TypeError, ValueError), match=match):
        fb.ABTest(**{"arms": ["a", "b"], "metric": "y"} | settings)


def test_a_test_and_its_report_are_copied_pickled_and_saved(tmp_path):
    test = fb.ABTest(
        np.array(["a", "b"]),
        "y",
        fb.Bounded(0, 9, clip=True),
        control="b",
        window=dt.timedelta(hours=5),
        shares={dt.date(2026, 3, 1): {"b": 1, "a": 9}, "2026-03-05": [1, 1]},
        guardrails=["crash", fb.Guardrail("wait", fb.Bounded(0, 60), margin=1)],
    )
    fb.save(test, tmp_path / "test")
    assert fb.load(tmp_path / "test") == pickle.loads(pickle.dumps(test)) == copy.copy(test) == test
    assert copy.deepcopy(test).shares[0] == ("2026-03-01T00:00:00", (9, 1))
    report = daily_test().analyze(visits(0, [0.1, 0.2]))
    assert_same(pickle.loads(pickle.dumps(report)), report)
    assert len(pickle.dumps(report)) < 5000  # It holds none of the rows.


def test_the_page_gives_the_verdict_and_the_lift():
    table = counts(("old", 0, 5000, 500), ("new", 0, 5000, 650))
    report = daily_test(["old", "new"], name="shop").analyze(table, now=1)
    assert report.table["percent_low"][1] == pytest.approx(1000 * report.table["lift_low"][1])
    for text in (str(report), report._repr_html_().replace("&#x27;", "'")):
        assert "shop: Arm 'new' wins: it is the best on y, with 95% confidence." in text
        assert "+0.03 (+0.0" in text
        assert "+30.0% (+" in text
        assert "overstated" in text


def test_amounts_under_bernoulli_are_pointed_out():
    table = visits(0, [0.1, 0.2])
    assert "To compare amounts" in str(daily_test().analyze(table | {"y": 30 * table["y"]}))
    assert "To compare amounts" not in str(daily_test().analyze(table))


@pytest.mark.parametrize("now", [0.5, 1, 10])
def test_labels_stay_text(now):
    labels = [r"$\bad{ or $5", "<script>x</script>", "_hidden $^$"]
    table = visits(0, [0.1, 0.1, 0.3])
    table = table | {"arm": np.array(labels)[table["arm"]], "$_{$ <i>": table["y"]}
    report = fb.ABTest(labels, "$_{$ <i>", period=1, name="<b>\x1b").analyze(table, now=now)
    assert "\x1b" not in str(report)
    page = ElementTree.fromstring(report._repr_html_().replace("\x1b", ""))
    assert {node.tag for node in page.iter()}.isdisjoint({"script", "b", "i"})
    assert set(labels) <= set(page.itertext())
    figure = matplotlib.figure.Figure()
    ax = report.plot(figure.subplots())
    figure.draw_without_rendering()  # Mathematics this bad would raise.
    texts = ax.get_legend().get_texts() if now > 1 else ax.get_yticklabels()
    assert any("_hidden" in text.get_text() for text in texts)


def test_the_plot_shows_the_history():
    report = daily_test().analyze(visits(0, [0.1, 0.13]), now=10)
    ax = report.plot(matplotlib.figure.Figure().subplots())
    assert ax.lines[0].get_xdata().tolist() == list(range(1, 11))
    assert ax.lines[0].get_ydata()[-1] == report.table["lift"][1]
    corners = ax.collections[0].get_paths()[0].vertices
    last = {report.table["lift_low"][1], report.table["lift_high"][1]}
    assert set(corners[corners[:, 0] == 10, 1]) == last
