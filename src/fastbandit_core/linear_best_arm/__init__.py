"""Best-arm identification where the means are linear in known features."""
