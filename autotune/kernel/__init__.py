"""A kernel's source, headers and options, and all reading of OpenCL C."""
