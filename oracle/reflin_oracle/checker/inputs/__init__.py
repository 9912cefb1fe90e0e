"""The inputs of a check.

People keep files of answers, so an id that has been released keeps its numbers for ever, at every
dimension and number of classes. A new input is marked `recent`, and an old file may lack it.
"""
