"""The neural agents in plain PyTorch, with autograd and the library's default sizes."""

import copy

import numpy as np
import torch
from torch import nn

from bench.width.by_hand import replacing


def trunk(dim):
    return nn.Sequential(nn.Linear(dim, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())


class Ensemble:
    """Ensemble++, with the rows of X as its records. It standardises the options."""

    def __init__(self, dim, X):
        self.trunk, self.mean, self.spread = trunk(dim), nn.Linear(64, 1), nn.Linear(64, 16)
        self.prior = torch.randn(64, 16)
        self.parts = nn.ModuleList([self.trunk, self.mean, self.spread])
        self.optimiser = torch.optim.Adam(self.parts.parameters(), 3e-3, fused=True)
        self.centre, self.scale = torch.zeros(dim), torch.ones(dim)
        self.x, self.y, self.z = torch.tensor(X).float(), *torch.randn(2, len(X), 16)

    def terms(self, x):
        h = self.trunk(x)
        return self.mean(h), self.spread(h.detach()) + h.detach() @ self.prior

    def read(self, features):
        x = torch.from_numpy(np.asarray_chkfinite(features, np.float32))
        return x.sub_(self.centre).div_(self.scale)

    @torch.no_grad()
    def votes(self, features, draws):
        mean, spread = self.terms(self.read(features))
        return np.bincount(torch.addmm(mean.T, torch.randn(draws, 16), spread.T).numpy().argmax(1))

    @torch.no_grad()
    def predict(self, features):
        return self.mean(self.trunk(self.read(features))).numpy()

    def update(self, x, reward):
        self.x[0], self.y[0, 0], self.z[0] = torch.as_tensor(x), reward, torch.randn(16)
        rows = torch.randint(len(self.x), (512,))
        mean, spread = self.terms(self.x[rows])
        loss = (mean - self.y[rows, :1]).square() + (spread - self.z[rows]).square().sum(1, True)
        self.optimiser.zero_grad()
        loss.mean().backward()
        self.optimiser.step()

    def play(self, env, rounds):
        env.reset(0)
        for _ in range(rounds):
            features = env.features
            choice = int(self.votes(features, 1).argmax())
            self.update(features[choice], env.pull(choice))

    def save_and_load(self, path):
        tensors = {name: x for name, x in vars(self).items() if isinstance(x, torch.Tensor)}
        with replacing(path) as file:
            torch.save([tensors, self.parts.state_dict(), self.optimiser.state_dict()], file)
        tensors, weights, moments = torch.load(path)
        twin = Ensemble(len(tensors["centre"]), np.zeros((0, 0)))
        vars(twin).update(tensors)
        twin.parts.load_state_dict(weights)
        twin.optimiser.load_state_dict(moments)
        return twin


class DQN:
    """Double DQN with two actions, and a thousand steps stored."""

    outputs = 2

    def __init__(self, dim):
        self.online = nn.Sequential(trunk(dim), nn.Linear(64, self.outputs))
        self.target = copy.deepcopy(self.online)
        self.optimiser = torch.optim.Adam(self.online.parameters(), fused=True)
        self.states, self.actions = torch.randn(1001, dim), torch.randint(2, (1000, 1))

    def act(self, state):
        return self.online(state).argmax().item()

    def loss(self, seen, actions, then):
        with torch.no_grad():
            best = self.online(then).argmax(1, keepdim=True)
            goals = 1 + 0.99 * self.target(then).gather(1, best)
        return nn.functional.mse_loss(self.online(seen).gather(1, actions), goals)

    def clip(self):
        nn.utils.clip_grad_norm_(self.online.parameters(), 10)

    def step(self):
        rows = torch.randint(1000, (128,))
        with torch.no_grad():
            self.act(self.states[:1])
        self.optimiser.zero_grad()
        self.loss(self.states[rows], self.actions[rows], self.states[rows + 1]).backward()
        self.clip()
        self.optimiser.step()


def indices(*shape):
    """On the unit sphere in four dimensions, each after a 1."""
    return nn.functional.pad(
        nn.functional.normalize(torch.randn(*shape, 4), dim=-1), (1, 0), value=1
    )


class HyperAgent(DQN):
    """Each action has a mean and four terms for the index, to which a frozen network adds."""

    outputs = 5 * 2

    def __init__(self, dim):
        super().__init__(dim)
        self.prior = nn.Sequential(trunk(dim), nn.Linear(64, self.outputs)).requires_grad_(False)
        self.index, self.emphasis = indices(1), torch.tensor([1, 0.25, 0.25, 0.25, 0.25])

    def terms(self, states):
        return (self.online(states) + self.prior(states)).view(-1, 5, 2)

    def act(self, state):
        return (self.index @ self.terms(state)[0]).argmax().item()

    def chosen(self, seen, actions):
        return self.terms(seen).gather(2, actions[:, None].expand(-1, 5, 1))

    @torch.no_grad()
    def goals(self, then, index):
        prior = self.prior(then)
        online, target = (
            index @ (f(then) + prior).view(-1, 5, 2) for f in (self.online, self.target)
        )
        return 1 + 0.99 * target.gather(2, online.argmax(2, keepdim=True))

    def loss(self, seen, actions, then):
        goals = nn.functional.pad(self.goals(then, indices(128, 1))[:, 0], (0, 4))
        return (self.chosen(seen, actions)[..., 0] - goals).square().mean(0) @ self.emphasis


class HyperDQN(HyperAgent):
    def loss(self, seen, actions, then):
        index = indices(20)
        return nn.functional.mse_loss(index @ self.chosen(seen, actions), self.goals(then, index))

    def clip(self):
        pass
