"""Tuned forms of the ordered pass. Each makes the corrections that `Design.sweep` does."""
