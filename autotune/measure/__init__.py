"""Checked and timed launches, in a worker process or from a recording."""
