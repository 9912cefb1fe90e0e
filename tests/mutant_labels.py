"""What some mutants do, decided by reading them before `reflin prove` saw them. Model-labelled.

A mutant with no label is taken to change a result, so that if it survives it is a miss.
"""

# No result changes by more than rounding, for any input. For each reason, words of the names.
SAME = {}
# A limit, or an estimate of rounding, moves by a factor of 2 at most. Only input that lies between
# the old and the new is treated otherwise.
SLIGHT = []


def label(name):
    if any(words in name for group in SAME.values() for words in group):
        return "same"
    return "slight" if any(words in name for words in SLIGHT) else None
