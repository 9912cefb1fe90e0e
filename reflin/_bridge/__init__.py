"""What needs both packages: the library in the forms in which the oracle can judge it."""
