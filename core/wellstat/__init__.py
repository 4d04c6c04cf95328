"""Statistics for microwell plates and digital PCR chips."""

__version__ = "0.1.0"
