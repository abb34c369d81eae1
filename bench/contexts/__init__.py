"""ContextualBandit beside Vowpal Wabbit and LightGBM."""
