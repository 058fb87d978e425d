"""Integer programs, whose costs are learned."""
