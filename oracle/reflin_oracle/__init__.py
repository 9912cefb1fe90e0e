"""Exact arithmetic: what is true, and who agrees with it."""
