"""Simulate, label and score events."""
