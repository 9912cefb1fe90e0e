"""Every method again, literally, in rational numbers.

Each function takes samples X and classes t = ±1, reads every float at its exact value, and returns
a `Run`. The options bear the names of reflin's. The code is for reading and for small data.

>>> run = perceptron([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
>>> print(run)
converged after 6 steps and 7 updates: w = (1, 1), w0 = -3
"""

from ._fisher import fisher, fisher_multiclass
from ._joint import joint_perceptron
from ._least_squares import ho_kashyap, least_squares, least_squares_descent
from ._perceptrons import batch_perceptron, dual_perceptron, perceptron, variable_step_perceptron
from ._run import Run

__all__ = [
    "Run",
    "batch_perceptron",
    "dual_perceptron",
    "fisher",
    "fisher_multiclass",
    "ho_kashyap",
    "joint_perceptron",
    "least_squares",
    "least_squares_descent",
    "perceptron",
    "variable_step_perceptron",
]
