"""Chips from the files that instruments and spreadsheets save."""
