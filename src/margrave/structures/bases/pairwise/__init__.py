"""What structures share that label the nodes of a graph: its shape, and the choice of a decoder."""
