"""Scan frames, merge the three sources, and explain."""
