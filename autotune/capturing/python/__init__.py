"""Capturing and applying inside this process, by intercepting pyopencl."""
