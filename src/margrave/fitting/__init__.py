"""One fit, or one scoring, from parameters and data in shards to its result."""
