"""Judges an implementation by three kinds of evidence: replay, steps and properties.

`inputs` and `specs` hold what is particular to each method, and the rest knows none of them.
`_session` gets the answers and `_judge` weighs them. `_replay` finds answers on the twin's path.
`_traces` finds a run in what was watched, and `_law` and `_steps` judge its steps. `_blame` finds
the line of a closed form, `_explain` makes a bug fit to read, and `_report` words the result.
"""
