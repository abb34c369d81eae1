"""Tasks on which to judge a tuner: `python -m bench.tuning_suite --help`."""
