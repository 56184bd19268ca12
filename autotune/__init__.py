"""A work-group size autotuner for OpenCL."""
