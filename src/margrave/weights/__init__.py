"""The weight layout: the named blocks of the weight vector, and the signs that weights may be held to."""
