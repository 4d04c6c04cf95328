"""How many kinds a pool holds."""
