"""The theorems for all data: Z3 proves them of an implementation's rules, run on symbols."""
