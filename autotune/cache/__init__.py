"""Tuned sizes on disk, and looking them up. Imports neither Optuna nor pandas."""
