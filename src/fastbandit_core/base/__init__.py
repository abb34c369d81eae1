"""What every agent and environment is built on: state, saving, arms, features and checks."""
