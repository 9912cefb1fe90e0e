"""The eight methods: one rule a file, each written once."""

from reflin._core.method import Method
from reflin._methods.batch import BatchPerceptron
from reflin._methods.descent import LeastSquaresDescent
from reflin._methods.dual import DualPerceptron
from reflin._methods.fisher import Fisher
from reflin._methods.ho_kashyap import HoKashyap
from reflin._methods.least_squares import LeastSquares
from reflin._methods.perceptron import Perceptron
from reflin._methods.variable_step import VariableStepPerceptron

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
