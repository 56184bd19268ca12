"""The process in which kernels are built and launched, so that a crash costs only that."""
