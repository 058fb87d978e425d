"""Prediction and probabilities with NumPy alone.

Each function here adds up the same numbers in the same order as its compiled twin, so the two round alike, and even
break ties alike. A change to one must be made to the other; `tests/test_predictor.py` holds them equal.
"""
