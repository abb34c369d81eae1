"""Sequential tests: when a search may stop and name the best arm."""
