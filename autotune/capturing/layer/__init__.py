"""Capturing and applying in any program, through an OpenCL loader layer.

The C code in `c/` runs inside the program and asks. These modules run in its parent and answer.
"""
