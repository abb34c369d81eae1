"""How to make each object that can be kept, by the name of its file."""

from functools import partial

from tests.families import all_cases

ONLY_PICKLED = ()


def played(case):
    agent = case.agent(0)
    case.play(agent, case.env(0), 300)
    agent.believed = case.beliefs(agent)
    return agent


RECIPES = {case.name: partial(played, case) for case in all_cases()}
