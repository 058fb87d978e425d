"""Pairwise sequence alignment."""
