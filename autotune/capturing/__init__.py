"""Launches taken from a running program, and tuned sizes put back into it.

Each way of capturing has a folder, and makes the records of `record.py`.
"""
