import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch.testing import assert_close

import fastbandit as fb
from fastbandit.neural import IndexHead
from tests.stats import assert_mean

heads = st.builds(
    IndexHead,
    width=st.integers(1, 5),
    outputs=st.integers(1, 3),
    index_dim=st.integers(1, 4),
    prior_scale=st.sampled_from([0, 2]),
    scale=st.sampled_from([1, 0.3]),
    radius=st.sampled_from([None, 1]),
    stop_gradient=st.booleans(),
    prior_mean=st.booleans(),
    bias=st.booleans(),
    dtype=st.just(torch.float64),
    seed=st.integers(0, 99),
)


def batch(head, n=6):
    rng = np.random.default_rng(0)
    features = torch.tensor(rng.normal(size=(n, head.width)), requires_grad=True)
    chosen = torch.tensor(rng.integers(head.outputs, size=n))
    return features, torch.tensor(rng.normal(size=n)), 0.5 * head.perturbations(n, rng), chosen


@given(heads)
def test_the_loss_is_the_mean_over_indices(head):
    features, y, z, chosen = batch(head)
    # A quadratic has the same mean over these as over the sphere.
    axes = head.radius * torch.eye(head.index_dim, dtype=torch.float64)
    errors = [head(features, i)[range(6), chosen] - y - z @ i for i in torch.cat([axes, -axes])]
    assert_close(head.loss(head.terms(features), y, z, chosen), torch.stack(errors).square().mean())


@given(heads)
def test_closed_form_gradients_are_autograds(head):
    features, *goals = batch(head)
    loss = head.loss(head.terms(features), *goals)
    expected = torch.autograd.grad(loss, [features, *head.parameters()])
    with torch.no_grad():
        plain = features.detach()
        slope = head.backward(plain, head.slope(head.terms(plain), *goals))
    assert_close([slope, *(parameter.grad for parameter in head.parameters())], list(expected))


@pytest.mark.parametrize("stop", [True, False])
def test_what_reaches_the_trunk(stop):
    head = IndexHead(3, stop_gradient=stop, prior_mean=True, dtype=torch.float64, seed=0)
    features = batch(head, 1)[0]
    (slope,) = torch.autograd.grad(head.terms(features).sum(), features)
    assert_close(slope[0], head.weight[0] if stop else head.weight.sum(0))
    assert [name for name, _ in head.named_parameters()] == ["weight"]


def test_with_an_identity_trunk_training_reaches_linear_ensemble_plus_plus():
    dim, particles, n, sigma, variance = 4, 6, 60, 0.5, 2.0
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, dim)), rng.normal(size=n)
    linear = fb.EnsemblePlusPlus(dim, particles, sigma=sigma, prior_variance=variance, seed=0)
    head = IndexHead(dim, index_dim=particles, dtype=torch.float64, seed=0)
    head.prior[1:] = torch.tensor(linear.factor.T)
    # The linear agent keeps no perturbation, but each shows in the change to its factor.
    perturbations = []
    for x, reward in zip(X, y, strict=True):
        before, v = linear.factor, linear.covariance() @ x
        linear.update(x, reward)
        perturbations.append(
            x @ (linear.factor - before) * (sigma**2 + x @ v) / (x @ v) + x @ before
        )
    assert_allclose(np.linalg.norm(perturbations, axis=1), sigma)

    X, y, z = (torch.tensor(np.array(values)) for values in (X, y, perturbations))
    optimiser = torch.optim.SGD(head.parameters(), 0.3, weight_decay=2 * sigma**2 / variance / n)
    for _ in range(150):
        optimiser.zero_grad()
        head.loss(head.terms(X), y, z).backward()
        optimiser.step()
    weights = head.terms(torch.eye(dim, dtype=torch.float64)).detach().squeeze(2)
    assert_allclose(weights[:, 0], linear.mean, atol=1e-10)
    assert_allclose(weights[:, 1:], linear.factor, atol=1e-10)


def test_draws_have_their_laws_and_leave_the_global_generator_alone():
    before = torch.get_rng_state()
    head = IndexHead(500, 2, 5, prior_scale=3, prior_mean=True, seed=0)
    indices = head.indices(5000, seed=1).numpy()
    assert_close(torch.get_rng_state(), before)
    assert_allclose(np.linalg.norm(indices, axis=1), 5**0.5, rtol=1e-6)
    assert_mean(indices[:, 0] ** 2, 1)
    assert_mean(indices[:, 0] * indices[:, 1], 0)
    prior = head.prior.view(6, 1000).numpy()
    assert_allclose(np.linalg.norm(prior[1:], axis=0), 3, rtol=1e-6)
    assert_allclose(np.linalg.norm(prior[0]), 3, rtol=1e-6)
    assert_mean(head.weight[2:].detach().numpy().ravel() ** 2, 2 / 1005)


def test_it_is_an_ordinary_module():
    head, other = IndexHead(3, seed=0), IndexHead(3, seed=1)
    other.load_state_dict(head.state_dict())
    features, index = torch.ones(2, 4, 3), head.indices(4, seed=0)
    assert_close(other.double()(features.double(), index.double()).float(), head(features, index))
    assert head(features, index).shape == (2, 4, 1)


def test_mismatched_arguments_are_refused():
    head = IndexHead(3, 2, 4, dtype=torch.float64, seed=0)
    features, y, z, chosen = batch(head)
    with pytest.raises(ValueError, match="chosen"):
        head.loss(head.terms(features), y, z)
    with pytest.raises(ValueError, match="does not match"):
        head.loss(head.terms(features), y[:1], z[:1], chosen)
