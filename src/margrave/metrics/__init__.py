"""Measures of how well predictions match the true outputs."""
