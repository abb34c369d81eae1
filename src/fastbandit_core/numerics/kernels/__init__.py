"""Vector kernels, compiled once for each instruction set."""
