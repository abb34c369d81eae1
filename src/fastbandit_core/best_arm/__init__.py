"""Best-arm identification: evidence, stopping rules and sampling rules."""
