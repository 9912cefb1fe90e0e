"""The classic linear discriminants in pure JAX."""
