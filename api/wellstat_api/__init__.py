"""The ways in: HTTP, reports and the command line."""
