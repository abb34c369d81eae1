"""The base of the agents with finitely many arms."""

from fastbandit.table import Table
from fastbandit_core.finite import agent


class FiniteAgent(agent.FiniteAgent):
    def summary(self) -> Table:
        """Each arm's pulls, mean reward and chance of being selected next."""
        return Table(
            {
                "arm": self.arms,
                "pulls": self.counts,
                "mean": self.means,
                "probability": self.probabilities(),
            }
        )
