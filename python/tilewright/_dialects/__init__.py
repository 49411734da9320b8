"""One package for each kernel language. A dialect only translates its spelling into builder calls."""
