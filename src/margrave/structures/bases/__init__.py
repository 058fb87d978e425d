"""What several structures share: their base classes, and the searches and metrics that they have in common."""
