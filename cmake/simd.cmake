# Adds the Highway kernels to the library.
