"""scikit-learn estimators to check: reflin check fisher estimators.py:lda"""

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Perceptron

lda = LinearDiscriminantAnalysis()
patient_perceptron = Perceptron(tol=None)
default_perceptron = Perceptron()  # stops when its loss stalls, which can be too soon
