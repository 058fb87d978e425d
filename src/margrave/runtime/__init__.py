"""Support for compiled code and passes: compiling and its cache, vector lanes, array types, threads and memory."""
