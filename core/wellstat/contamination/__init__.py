"""How much a chip leaks, and its true concentrations."""
