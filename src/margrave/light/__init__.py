"""Prediction and probabilities with NumPy alone.

Scoring and decoding here add up the same numbers in the same order as their compiled twins, so the two round alike and
break ties alike. A change to one must be made to the other; `tests/test_predictor.py` holds them equal.
Probabilities have no twin: their only implementation is here.
"""
