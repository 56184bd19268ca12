"""Devices, builds, arguments and memory."""
