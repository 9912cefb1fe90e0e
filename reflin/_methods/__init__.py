"""The eight methods, each written once."""

from reflin._methods.base import Method
from reflin._methods.dual import DualPerceptron
from reflin._methods.fisher import Fisher
from reflin._methods.ho_kashyap import HoKashyap
from reflin._methods.least_squares import LeastSquares, LeastSquaresDescent
from reflin._methods.perceptron import BatchPerceptron, Perceptron, VariableStepPerceptron

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Perceptron,
        BatchPerceptron,
        VariableStepPerceptron,
        DualPerceptron,
        LeastSquares,
        LeastSquaresDescent,
        HoKashyap,
        Fisher,
    )
}
