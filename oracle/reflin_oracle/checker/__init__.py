"""Judges an implementation by three kinds of evidence: replay, steps and properties.

`inputs` and `specs` hold what is particular to each method, and the rest knows none of them.
`_session` gets the answers and `_judge` weighs them. `_watched` and `_steps` read what a Python
target did, `_explain` makes a bug fit to read, and `_report` words the result.
"""
