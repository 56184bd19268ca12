"""Devices, builds, arguments and launches."""
