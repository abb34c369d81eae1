import pickle
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional
from torch.testing import assert_close

import fastbandit as fb
from fastbandit import neural
from tests.stats import assert_frequencies, assert_mean

AGENTS = [neural.EnsemblePlusPlus, neural.EnsemblePlus, neural.EpiNet, neural.Greedy]
SMALL = {"particles": 3, "hidden": (8, 6), "batch_size": 16, "weight_decay": 0.1}
X = np.random.default_rng(0).normal(size=(40, 3))
Y = (X[:, 0] > 0).astype(float)


def trained(cls=neural.EnsemblePlusPlus, features=X, rewards=Y, **options):
    agent = cls(3, **SMALL | options, seed=0)
    agent.update_many(features, rewards)
    return agent


def stepped(**options):
    """Trained row by row, so that its buffer holds the rows in their own order."""
    agent = neural.EnsemblePlusPlus(3, **SMALL | options, seed=0)
    for x, reward in zip(X, Y, strict=True):
        agent.update(x, reward)
    return agent


def network(layers, x):
    for weight, bias in layers:
        x = (x @ weight + bias).relu()
    return x


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("cls", [neural.EnsemblePlusPlus, neural.EnsemblePlus, neural.Greedy])
def test_the_gradient_is_that_of_the_published_loss(cls, binary):
    agent = trained(cls, binary=binary, scale=0.4)
    x, y, z = batch = agent._batch(agent._replay.held())
    weight, prior, h = agent._head.weight, agent._head.prior, network(agent._trunk.layers, x)
    if cls is neural.Greedy:
        outputs, noise = h @ weight.T, 0
    elif cls is neural.EnsemblePlus:
        frozen = network(agent._prior_trunk.layers, x) @ prior[1:].T
        outputs, noise = 0.4 * h @ weight[1:].T + agent._head.bias[1:] + frozen, z
    else:
        indices = 3**0.5 * torch.cat([torch.eye(3), -torch.eye(3)])
        spread = h.detach() @ (0.4 * weight[1:] + prior[1:]).T
        outputs, noise = h @ weight[:1].T + spread @ indices.T, z @ indices.T
    if binary:
        loss = functional.binary_cross_entropy_with_logits(outputs, y.expand_as(outputs))
    else:
        loss = (y + noise - outputs).square().mean()
    parameters = [*agent._trunk.parameters(), *agent._head.parameters()]
    expected = torch.autograd.grad(loss, parameters)
    with torch.no_grad():
        agent._differentiate(batch)
    assert_close([parameter.grad for parameter in parameters], list(expected))


def test_epinet_is_the_published_network():
    agent = neural.EpiNet(100, 8, seed=0)
    frozen = sum(parameter.numel() for parameter in agent._priors.parameters())
    assert (len(agent._optimiser.weights), frozen) == (13_652, 4_328)
    agent = trained(neural.EpiNet, scale=0.4, prior_scale=2)
    x, index = torch.tensor(X).float(), torch.tensor([0.3, -1.0, 2.0])

    def output(layers, inputs):
        return network(layers[:-1], inputs) @ layers[-1][0] + layers[-1][1]

    h = network(agent._trunk.layers, x)
    spread = 0.4 * output(agent._epinet.layers, torch.cat([x, h, index.expand(40, 3)], 1))
    spread = spread + 2 * output(agent._priors.layers, x)[:, :, 0].T
    expected = output(agent._base.layers, h)[:, 0] + spread @ index
    assert_close(agent._scorer(x)(index[None])[0], expected)


def test_with_no_hidden_layer_it_reaches_the_linear_solution():
    sigma, variance, y = 0.5, 0.1, X @ [1, -2, 0.5]
    ridge = sigma**2 / variance
    agent = neural.EnsemblePlusPlus(
        3, 4, hidden=(), standardise=False, noise=sigma, prior_scale=variance**0.5,
        weight_decay=2 * ridge * 1024 / 40, batch_size=1024, warm_up=40, steps=2500, seed=0,
    )  # fmt: skip
    agent.update_many(X, y)
    linear = fb.EnsemblePlusPlus(3, sigma=sigma, prior_variance=variance)
    linear.update_many(X, y)
    start, held = agent._head.prior[1:].numpy().T, agent._replay.held()
    factor = linear.covariance() @ (
        start / variance + held["x"].T @ held["perturbation"] / sigma**2
    )
    assert_allclose(agent.mean, linear.mean, atol=0.02)
    assert_allclose(agent.factor, factor, atol=0.02)


def test_defaults_learn_a_small_quadratic_task():
    agents = {"neural": neural.EnsemblePlusPlus(8), "linear": fb.LinearTS(8)}
    results = fb.compare(agents, fb.QuadraticBandit(8), 2000, runs=3, seed=0).results
    late = {name: (r.regret - r.curve[:, r.times == 1500].T).mean() for name, r in results.items()}
    assert late["neural"] < late["linear"] / 4


@pytest.mark.parametrize("cls", [neural.EnsemblePlusPlus, neural.EpiNet])
def test_binary_rewards_give_chances(cls):
    rng = np.random.default_rng(0)
    arms = rng.integers(2, size=600)
    rewards = rng.random(600) < np.array([0.1, 0.7])[arms]
    agent = trained(cls, np.eye(3)[arms], rewards, binary=True, batch_size=64)
    rates = [rewards[arms == arm].mean() for arm in (0, 1)]
    assert_allclose(agent.predict(np.eye(3)[:2]), rates, atol=0.06)
    with pytest.raises(ValueError, match=r"reward must be in \[0, 1\]"):
        agent.update(X[0], 2)


def test_units_do_not_matter():
    scales, shifts = np.array([1e-9, 1, 1e12]), np.array([0, 1e8, -5e12])
    plain, odd = trained(), trained(features=X * scales + shifts, rewards=1e9 + 50 * Y)
    assert_allclose((odd.predict(X * scales + shifts) - 1e9) / 50, plain.predict(X), atol=1e-4)
    assert np.isfinite(plain.predict([[1e100, -1e100, 0]])).all()


def test_the_buffer_keeps_the_latest_records():
    agent = stepped(capacity=7)
    assert agent.count == 40
    assert sorted(agent._replay.columns["x"].tolist()) == sorted(X[-7:].tolist())


@pytest.mark.parametrize("cls", AGENTS[:3])
def test_probabilities_are_the_rates_of_choice(cls):
    agent = trained(cls, X[:3], Y[:3])
    choices = [agent.select(X[:4]) for _ in range(1000)]
    probabilities = agent.probabilities(X[:4], 50_000)
    assert np.sort(probabilities)[-2] > 0.05
    assert_frequencies(np.bincount(choices, minlength=4), probabilities)


@pytest.mark.parametrize("cls", AGENTS)
def test_ties_break_at_random(cls):
    agent, rows = trained(cls, hidden=(64,)), np.tile(X[0], (21, 1))
    assert_frequencies(np.bincount([agent.select(rows) for _ in range(500)]), np.ones(21))
    assert_allclose(agent.probabilities(rows, 100), 1 / 21)


@pytest.mark.parametrize("prior_trunk", [False, True])
def test_the_last_layer_can_be_read(prior_trunk):
    agent, clone = (trained(rewards=9 * Y, prior_trunk=prior_trunk) for _ in range(2))
    h = agent.embed(X)
    assert_allclose(h @ agent.mean + 9 * Y.mean(), agent.predict(X), atol=1e-4)
    scores = h @ agent.sample(20_000).T
    assert_mean((scores[0] - h[0] @ agent.mean) ** 2, h[0] @ agent.covariance() @ h[0])
    assert_frequencies(
        np.bincount(scores.argmax(0)[:1500], minlength=40), agent.probabilities(X, 10**5)
    )
    assert (agent.sample() != agent.sample()).any()
    assert [agent.select(X) for _ in range(20)] == [clone.select(X) for _ in range(20)]


def test_features_as_people_have_them():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    agent, expected = trained(features=frame, rewards=pd.Series(Y > 0)), trained().predict(X)
    for features in (frame[["c", "a", "b"]], X.tolist(), np.asfortranarray(X)):
        assert_array_equal(agent.predict(features), expected)
    assert agent.predict(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("bad", [np.nan, 1e7, "1"])
def test_bad_features_change_nothing(bad):
    agent = trained(standardise=False)
    before, frame = pickle.dumps(agent), pd.DataFrame([[0, 0, 0], [0, bad, 0]], columns=[*"abc"])
    for call in (agent.select, agent.predict, lambda rows: agent.update_many(rows, [0, 0])):
        with pytest.raises((TypeError, ValueError), match="row 1, column 1"):
            call(frame)
    assert pickle.dumps(agent) == before


def test_an_interrupted_batch_is_undone(monkeypatch):
    agent = trained(capacity=45)
    before, train = pickle.dumps(agent), neural.EnsemblePlusPlus._train

    def interrupted(self):
        train(self)
        if self.count == 50:
            raise KeyboardInterrupt

    monkeypatch.setattr(neural.EnsemblePlusPlus, "_train", interrupted)
    with pytest.raises(KeyboardInterrupt):
        agent.update_many(X, Y)
    assert pickle.dumps(agent) == before


def test_threads_lose_nothing():
    agent = neural.EnsemblePlusPlus(3, **SMALL, seed=0)

    def work(rows):
        for x in rows:
            agent.update(x, agent.select(X))
            pickle.dumps(agent)

    threads = [threading.Thread(target=work, args=(rows,)) for rows in np.split(X, 4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(agent._replay.held()["x"].tolist()) == sorted(X.tolist())
    assert agent._steps == 40


def test_each_run_redraws_the_start_unless_there_is_data():
    env, agent = fb.LinearBandit(X, [0, 0, 0]), neural.Greedy(3, warm_up=9)
    assert len(set(fb.simulate(agent, env, 1, 20, seed=0, trace=True).arms.ravel())) > 3
    agent.update(X[0], 1)
    assert set(fb.simulate(agent, env, 1, 20, seed=0, trace=True).arms.ravel()) == {agent.select(X)}


@pytest.mark.parametrize("cls", AGENTS)
@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.device("meta")]
)
def test_global_torch_state_is_neither_read_nor_written(cls, mode):
    before, expected = torch.get_rng_state(), trained(cls).predict(X)
    torch.set_default_dtype(torch.float64)
    try:
        with mode():
            agent = trained(cls)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(agent.predict(X), expected)
    assert_close(torch.get_rng_state(), before)


def test_the_papers_settings():
    agent = neural.EnsemblePlusPlus.paper(100, capacity=500, seed=0)
    assert (len(agent._optimiser.weights), agent.factor.size) == (11_200, 512)
    start = agent.mean
    agent.update_many(np.ones((127, 100)), np.ones(127))
    assert_array_equal(agent.mean, start)
    agent.update(np.ones(100), 1)
    assert agent._steps == 4
    with pytest.raises(ValueError, match="quadratic"):
        neural.Greedy.paper(3, "cubic")


@pytest.mark.parametrize(
    "options",
    [
        {"dim": 0}, {"particles": 0}, {"hidden": 64}, {"hidden": (0,)}, {"learning_rate": 0},
        {"noise": np.nan}, {"capacity": 0}, {"binary": "yes"},
        {"device": "abacus"}, {"device": 0.5},
    ],
)  # fmt: skip
def test_bad_settings_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        neural.EnsemblePlusPlus(**{"dim": 3} | options)


@pytest.mark.parametrize(
    ("damage", "match"),
    [
        (lambda saved: saved.update(format=99), "newer"),
        (lambda saved: saved["settings"].update(particles=4), "wrong shape"),
        (lambda saved: saved["data"]["count"].fill(41), "wrong shape"),
        (lambda saved: saved["data"]["weights"].fill(np.nan), "not finite"),
        (lambda saved: saved["attributes"].update(_replay=None), "_replay"),
        (lambda saved: saved["data"]["rng"].fill(0), "random stream"),
    ],
)
def test_saved_state_that_does_not_fit_is_refused(damage, match):
    saved = trained().__getstate__()
    damage(saved)
    with pytest.raises(ValueError, match=match):
        neural.EnsemblePlusPlus.__new__(neural.EnsemblePlusPlus).__setstate__(saved)


def test_the_names_of_saved_data_do_not_change():
    shared = "rng seeded steps count weights first_moment second_moment replay.perturbation "
    bandit = "feature_scaler reward_scaler column_digests prior samples replay.x replay.y"
    episodic = (
        "target_weights prior prior.weight0 prior.bias0 episode_index replay.observation "
        "replay.action replay.reward replay.next_observation replay.discount "
        "largest_reward positive_rewards rewards_scaled"
    )
    for agent, own in (trained(), bandit), (neural.HyperAgent(2, 2, hidden=[3]), episodic):
        assert sorted(agent.__getstate__()["data"]) == sorted((shared + own).split())


def test_moving_keeps_everything():
    agent = trained()
    before = pickle.dumps(agent)
    with pytest.raises(ValueError, match="abacus"):
        agent.to("abacus")
    assert pickle.dumps(agent.to(torch.device("cpu"))) == before


@pytest.mark.parametrize("capacity", [7, 40, 45, 100])
def test_a_saved_state_shares_records_with_no_one_who_changes_them(capacity):
    agent = stepped(capacity=capacity, warm_up=1000)
    saved, before = agent.__getstate__(), pickle.dumps(agent)
    clones = [type(agent).__new__(type(agent)) for _ in range(3)]
    for clone in clones:
        clone.__setstate__(saved)
    with pytest.raises(ValueError, match="row 0"):
        clones[0].update_many(X * np.nan, Y)
    for factor, learner in enumerate([agent, clones[1]], 2):
        for x in factor * X[:20]:
            learner.update(x, 0)
        latest = np.vstack([X, factor * X[:20]])[-capacity:]
        assert sorted(learner._replay.held()["x"].tolist()) == sorted(latest.tolist())
    assert pickle.dumps(clones[0]) == pickle.dumps(clones[2]) == before


def test_a_loaded_agent_outlives_its_buffers():
    agent, lent = stepped(), []
    head = pickle.dumps(agent, 5, buffer_callback=lent.append)
    buffers = [bytearray(buffer.raw()) for buffer in lent]
    clone = pickle.loads(head, buffers=buffers)
    for buffer in buffers:
        buffer[:] = bytes(len(buffer))
    assert_array_equal(clone._replay.held()["x"], X)


def test_a_loaded_agent_outlives_its_mapped_file(tmp_path):
    joblib.dump(stepped(), tmp_path / "agent")
    clone = joblib.load(tmp_path / "agent", mmap_mode="r")
    with open(tmp_path / "agent", "r+b") as file:
        file.write(bytes((tmp_path / "agent").stat().st_size))
    assert_array_equal(clone._replay.held()["x"], X)
