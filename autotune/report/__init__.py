"""Reports: writing, reading and comparing them."""
