"""One file format a module. `registry` lists them."""
