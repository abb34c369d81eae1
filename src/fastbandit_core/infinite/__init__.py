"""Agents for a reservoir of arms without end."""
