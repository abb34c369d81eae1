"""Tasks that unfold over episodes, and the tabular agent for them."""
