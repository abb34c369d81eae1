from tests.families.linear import FEATURES, FeatureCase, noisy, shares

# Small and seldom trained, since the checks play some 50,000 rounds of each case.
SMALL = {"hidden": (8,), "batch_size": 16, "period": 25, "learning_rate": 0.03, "capacity": 100}


class NeuralCase(FeatureCase):
    def beliefs(self, agent):
        return agent.predict(FEATURES)


def cases(cls):
    if not cls.__module__.startswith("fastbandit.neural"):
        return
    options = {"EnsemblePlus": {"binary": True}}.get(cls.__name__, {})
    yield NeuralCase(
        f"neural.{cls.__name__}",
        lambda seed: cls(3, 4, **SMALL, weight_decay=0.1, **options, seed=seed),
        shares if options else noisy,
    )
