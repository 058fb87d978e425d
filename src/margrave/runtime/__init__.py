"""What kernels and passes run on: compiling and its cache, vector lanes, array types, threads and memory."""
