"""Decoders: arrays of scores in, the best output out. They know nothing of features or weights."""
