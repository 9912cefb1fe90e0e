"""Judges an implementation by its behaviour: identify, confirm, shrink, name.

`specs` holds what is particular to each method. `_session` gets the answers, `_judge` weighs them,
`_shrink` and `_explain` make a bug fit to read, and `_report` words the result.
"""
