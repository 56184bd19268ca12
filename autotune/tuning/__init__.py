"""One run from set-up to the cache. `run.py` has its stages in order."""
