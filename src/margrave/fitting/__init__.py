"""Fitting a model to data in shards, and predicting for such data in order to score a model."""
