"""What structures share whose outputs are sets of pieces, as `decoders.forest` defines them."""
