"""A contextual bandit on raw values: encoding, the models and the agent."""
