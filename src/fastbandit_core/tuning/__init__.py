"""The model behind the default tuner."""
