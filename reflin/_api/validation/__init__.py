"""Cross-validation. The closed forms are in NumPy, so a new size of data compiles nothing more."""
