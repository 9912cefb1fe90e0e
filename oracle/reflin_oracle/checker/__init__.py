"""Judges an implementation by its behaviour.

`_cases` holds the inputs, `_targets` gets the answers, and one module for each family of methods
weighs them. `_check` joins these and `_report` words the result.
"""
