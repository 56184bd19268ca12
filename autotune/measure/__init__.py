"""Checked and timed launches, live or recorded, and the finals among the fastest."""
