"""The solvers, which see a problem only through its cuts."""
