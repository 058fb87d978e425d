"""Outputs as sets of parts: the public contract, and all that the library derives from it."""
