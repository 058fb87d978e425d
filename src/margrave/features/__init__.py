"""Users' features and labels, checked and turned into arrays."""
