"""Capturing inside this process, by intercepting pyopencl."""
