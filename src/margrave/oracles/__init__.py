"""Cuts from a problem that is written in plain Python, and the checks that such a problem needs."""
