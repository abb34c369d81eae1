"""Agents whose rewards are linear in features, and the algebra that they share."""
