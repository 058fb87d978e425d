"""The one training loop that every solver shares, with its stopping, signals, progress and report."""
