"""Whether a launch's output is right, and whose fault it is if not."""
