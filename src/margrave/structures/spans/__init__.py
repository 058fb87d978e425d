"""Labelled spans of a raw text, or of a list of tokens."""
