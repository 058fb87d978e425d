"""The weights: their layout in named blocks, and the regulariser that holds what is known of them."""
