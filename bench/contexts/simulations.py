"""Simulated problems with noisy rewards: rare clicks, and a recommender."""

import numpy as np
from scipy.special import expit

GENRES = [f"genre{i}" for i in range(12)]


def visitors(rng, n):
    cities, devices = rng.zipf(1.5, n) % 200, rng.choice(["phone", "tablet", "desktop"], n)
    columns = zip(cities, devices.tolist(), rng.normal(40, 12, n).tolist(), strict=True)
    return [{"city": f"c{city}", "device": device, "age": age} for city, device, age in columns]


def rare_clicks(agent, rate, rounds, seed, by_device=False):
    """Nine arms click at `rate`, and one at twice that: always the same, or one for each device.

    Return the clicks lost, and the best arm's share of the last quarter of the rounds.
    """
    rng = np.random.default_rng(seed)
    contexts, best = visitors(rng, 5003), rng.permutation(10).tolist()
    devices = {name: best[i * by_device] for i, name in enumerate(["phone", "tablet", "desktop"])}
    hits = []
    for i, draw in enumerate((rng.random(rounds) / rate).tolist()):
        context = contexts[i % len(contexts)]
        arm = agent.select(context)
        hits.append(arm == devices[context["device"]])
        agent.update(arm, context, draw < 1 + hits[-1])
    return rate * (rounds - sum(hits)), np.mean(hits[-rounds // 4 :])


class Recommender:
    """500 users and 600 films, of which half arrive during the run. Each round offers 40 films.

    A click depends on the user's taste for the film's genres, which partly follows the user's
    country; on the film's year; and on a quality of the film that its features do not show.
    """

    def __init__(self, seed, rounds=40_000):
        self.rng, self.rounds = np.random.default_rng(seed), rounds
        rng, n_users, n_films = self.rng, 500, 600
        countries, years = rng.integers(8, size=n_users), rng.integers(1970, 2026, n_films)
        tastes = rng.normal(0, 0.7, (8, 12))[countries] + rng.normal(0, 0.5, (n_users, 12))
        genres = np.array([rng.permutation(12) < 2 for _ in range(n_films)])
        quality = rng.normal(0, 0.6, n_films) + (years - 1998) / 50
        self.rates = expit(-3.8 + quality + tastes @ genres.T / np.sqrt(2))
        self.users = [{"user": f"u{i}", "country": f"c{c}"} for i, c in enumerate(countries)]
        self.films = {
            film: {"genres": np.compress(genres[film], GENRES).tolist(), "year": int(years[film])}
            for film in range(n_films)
        }
        self.first_films = {film: self.films[film] for film in range(n_films // 2)}

    def play(self, agent):
        """Return the expected clicks per round of an agent that has the first films."""
        rng, n_first, total = self.rng, len(self.first_films), 0.0
        n_films = n_first
        for i in range(self.rounds):
            if n_films < n_first + n_first * i // self.rounds:
                agent.add_arm(n_films, self.films[n_films])
                n_films += 1
            user = int(len(self.users) * rng.random() ** 2)
            offered = (n_films - 1 - rng.permutation(n_first)[:40]).tolist()
            film = agent.select(self.users[user], offered)
            agent.update(film, self.users[user], bool(rng.random() < self.rates[user, film]))
            total += self.rates[user, film]
        return total / self.rounds
