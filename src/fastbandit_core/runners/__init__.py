"""What drives agents: the run loop, replay of logs, and adapters for users' Python classes."""
