"""Problems from bundled names, Python files and flags."""
