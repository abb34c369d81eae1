"""The posterior of the arms' means under each reward model."""
