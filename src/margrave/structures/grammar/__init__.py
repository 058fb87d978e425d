"""Parsing with a weighted context-free grammar."""

from margrave.structures.grammar.structure import Grammar

__all__ = ["Grammar"]
