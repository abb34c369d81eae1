"""Sampling rules that earn while they learn."""
