"""One run from set-up to the cache. Start at `run.py`, which has its stages in order."""
