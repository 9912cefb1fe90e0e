"""One public module for each method, with its `SPECS`. The private ones hold what they share."""
