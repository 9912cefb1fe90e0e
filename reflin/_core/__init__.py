"""What every layer shares: the state of a run, the protocols, the rounding policy and the loop."""
