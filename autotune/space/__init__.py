"""Limits in; legal sizes, and the reasons against the others, out. Needs no device."""
