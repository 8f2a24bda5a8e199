"""Rows as tables of text, and the formats that tables are written in."""
