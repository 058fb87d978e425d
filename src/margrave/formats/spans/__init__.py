"""Files of texts with labelled spans, as annotation tools save them."""
