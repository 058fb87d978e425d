"""One class for each row of features."""
