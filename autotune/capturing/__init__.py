"""Launches taken from a running pyopencl program, and tuned sizes put back into it."""
