"""Measures the tests, by the small faults that they catch."""
