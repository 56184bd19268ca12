"""A copy of the code whose local memory lies in a global buffer. Start at `guarded.py`."""
