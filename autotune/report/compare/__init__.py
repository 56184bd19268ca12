"""Compares reports: winners, their cost elsewhere, the size to ship and changes over time."""
