"""Small programs in the shapes that public code has. A name is KIND__METHOD__TRUTH."""

PROGRAMS = {
    "adapter_ignored__batch-perceptron__valid.py": '''\
"""The printed adapter was filled in and added to the file."""
import numpy as np


def perceptron_all(count, X, goal, gain):
    Z, a = np.c_[X, np.ones(count)], np.zeros(X.shape[1] + 1)
    for _ in range(300):
        wrong = goal * (Z @ a) <= 0
        a += gain * goal[wrong] @ Z[wrong]
    return a


def perceptron_each(count, X, goal, gain):
    Z, a = np.c_[X, np.ones(count)], np.zeros(X.shape[1] + 1)
    for i in list(range(count)) * 100:
        a += gain * goal[i] * Z[i] * (goal[i] * (Z[i] @ a) <= 0)
    return a


def adapter(X, t):
    result = perceptron_all(len(X), X, t, 1.0)
    return result[:-1], result[-1]
''',
    "compiled_source__perceptron__valid.c": """\
/* A whole program, with its data inside, that prints its weights. */
#include <stdio.h>
#define N 4
#define D 2
double x[N][D] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
int y[N] = {0, 1, 1, 1};
int main(void) {
    double w[D] = {0}, b = 0;
    for (int pass = 0; pass < 100; pass++)
        for (int i = 0; i < N; i++) {
            double s = b;
            for (int j = 0; j < D; j++) s += w[j] * x[i][j];
            int miss = y[i] - (s > 0);
            for (int j = 0; j < D; j++) w[j] += 0.5 * miss * x[i][j];
            b += 0.5 * miss;
        }
    printf("w = %g %g, b = %g\\n", w[0], w[1], b);
}
""",
    "demo_global__perceptron__valid.py": """\
import numpy as np
from sklearn.datasets import load_iris

table = load_iris().data[:100, :2]


class Model:
    def __init__(self):
        self.w, self.b = np.zeros(table.shape[1]), 0.0

    def fit(self, X, y):
        for _ in range(100):
            for x, s in zip(X, np.where(y > 0, 1, -1)):
                if s * (x @ self.w + self.b) <= 0:
                    self.w, self.b = self.w + s * x, self.b + s
""",
    "flat_script__widrow-hoff__valid.py": """\
import numpy as np

X = np.array([[1.0, 2.0], [2.0, 1.5], [-1.0, -0.5], [-2.0, 0.5]])
y = np.array([1, 1, -1, -1])
w = np.zeros(X.shape[1])
b = 0.0
for epoch in range(200):
    for i in range(len(X)):
        error = y[i] - (X[i] @ w + b)
        w = w + 0.01 * error * X[i]
        b = b + 0.01 * error
print("weights", w, "bias", b)
""",
    "label_shape__least-squares__valid.py": '''\
"""T has a column for each class."""
import numpy as np


class Indicator:
    def train(self, X, T):
        n, classes = T.shape
        self.W = np.linalg.pinv(np.hstack([np.ones((n, 1)), X])) @ T

    def predict(self, X):
        return (self.W[0] + X @ self.W[1:]).argmax(axis=1)
''',
    "labels_guess__perceptron__bug.py": '''\
"""It takes -1 and 1, and its mistake test forgets the bias. The report should say so."""
import numpy as np


class Line:
    def fit(self, X, y):
        self.w, self.b = np.zeros(X.shape[1]), 0.0
        for _ in range(200):
            wrong = [i for i in range(len(X)) if y[i] * (X[i] @ self.w) <= 0]
            if not wrong:
                break
            self.w, self.b = self.w + y[wrong[0]] * X[wrong[0]], self.b + y[wrong[0]]

    def predict(self, X):
        return np.where(X @ self.w + self.b > 0, 1, -1)
''',
    "method_name__fisher__valid.py": """\
import numpy as np


class Discriminant:
    def __init__(self):
        self.size = 0

    def read_samples(self, positives, negatives):
        p, q = np.array(positives), np.array(negatives)
        mp, mq = p.mean(0), q.mean(0)
        w = np.linalg.solve((p - mp).T @ (p - mp) + (q - mq).T @ (q - mq), mp - mq)
        return w, -w @ (mp + mq) / 2
""",
    "numpy1__fisher__valid.py": '''\
"""Runs under NumPy 1. np.mat has since been removed."""
import numpy as np


def fisher(a, b):
    a, b = np.mat(a), np.mat(b)
    ma, mb = a.mean(0), b.mean(0)
    w = ((a - ma).T * (a - ma) + (b - mb).T * (b - mb)).I * (ma - mb).T
    return w, -float((ma + mb) * w) / 2
''',
    "odd_layout__perceptron__valid.R": """\
# Each row holds the label, then a 1, then the features.
perceptron <- function(data) {
  w <- numeric(ncol(data) - 1)
  for (pass in 1:100) for (i in seq_len(nrow(data))) {
    if (data[i, 1] * sum(w * data[i, -1]) <= 0) w <- w + data[i, 1] * data[i, -1]
  }
  w
}
""",
    "one_step__perceptron__valid.js": """\
// train() makes one correction. The loop is in the page's drawing code.
class Perceptron {
  constructor() {
    this.weights = null;
    this.bias = 0;
  }
  train(inputs, target) {
    this.weights ??= inputs.map(() => 0);
    const sum = inputs.reduce((s, v, j) => s + v * this.weights[j], this.bias);
    if (target * sum > 0) return;
    for (let j = 0; j < inputs.length; j++) this.weights[j] += target * inputs[j];
    this.bias += target;
  }
}
""",
    "own_data__perceptron__valid.py": """\
import numpy as np


class Learner:
    def load(self, path):
        table = np.loadtxt(path, delimiter=",")
        self.rows, self.labels = table[:, :-1], table[:, -1]

    def train(self):
        self.w, self.b = np.zeros(self.rows.shape[1]), 0.0
        for _ in range(100):
            for x, y in zip(self.rows, self.labels):
                if y * (x @ self.w + self.b) <= 0:
                    self.w, self.b = self.w + y * x, self.b + y


if __name__ == "__main__":
    learner = Learner()
    learner.load("points.csv")
    learner.train()
    print(learner.w, learner.b)
""",
    "toolbox/__init__.py": "",
    "toolbox/package_root__fisher__valid.py": """\
import numpy as np

from toolbox.scatter import scatter


def fit(X, t):
    p, q = X[t > 0], X[t < 0]
    w = np.linalg.solve(scatter(p) + scatter(q), p.mean(0) - q.mean(0))
    return w, -w @ (p.mean(0) + q.mean(0)) / 2
""",
    "toolbox/scatter.py": """\
def scatter(rows):
    return (rows - rows.mean(0)).T @ (rows - rows.mean(0))
""",
    "platform_name__fisher__valid.m": """\
function w = fisher_axis(class1, class2)
  % normc belongs to a MATLAB toolbox.
  A = class1 - mean(class1, 1);
  B = class2 - mean(class2, 1);
  w = normc((A' * A + B' * B) \\ (mean(class1, 1) - mean(class2, 1))');
end
""",
    "plot_inside__batch-perceptron__valid.m": """\
function a = batch_rule(X, t)
  plot(X(1:10, 1), X(1:10, 2), 'o');
  Y = [X ones(rows(X), 1)] .* t(:);
  a = zeros(columns(Y), 1);
  for k = 1:300
    a = a + sum(Y(Y * a <= 0, :), 1)';
  end
end
""",
    "python2__perceptron__valid.py": """\
import numpy as np


def train(X, t):
    w, b = np.zeros(X.shape[1]), 0.0
    for epoch in xrange(100):
        for x, y in zip(X, t):
            if y * (np.dot(w, x) + b) <= 0:
                w, b = w + y * x, b + y
    print "finished", w, b
    return w, b
""",
    "required_values__perceptron__valid.py": '''\
"""The size, the rate and the passes have no defaults. The demonstration gives them."""
import numpy as np


class Unit:
    def __init__(self, n_inputs, step):
        self.w, self.b, self.step = np.zeros(n_inputs), 0.0, step

    def train(self, X, y, rounds):
        for _ in range(rounds):
            for x, label in zip(X, y):
                miss = label - (1 if x @ self.w + self.b > 0 else 0)
                self.w += self.step * miss * x
                self.b += self.step * miss


unit = Unit(2, 0.5)
unit.train(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), [0, 0, 0, 1], 30)
print(unit.w, unit.b)
''',
    "returns_score__perceptron__valid.m": """\
function accuracy = run_trial(train, test)
  % Rows are augmented, and negated for the second class. Only a score comes back.
  w = zeros(1, columns(train));
  for pass = 1:100
    for k = 1:rows(train)
      if w * train(k, :)' <= 0, w = w + train(k, :); end
    end
  end
  accuracy = mean(test * w' > 0);
end
""",
    "threshold_unread__fisher__bug.py": '''\
"""The cut lies at half the difference of the projected means, not half their sum."""
import numpy as np


class Fisher:
    def fit(self, X, y):
        p, q = X[y == 1], X[y == 0]
        mp, mq = p.mean(0), q.mean(0)
        self.w = np.linalg.solve((p - mp).T @ (p - mp) + (q - mq).T @ (q - mq), mp - mq)
        self.threshold = self.w @ (mp - mq) / 2

    def classify(self, X):
        return (X @ self.w > self.threshold).astype(int)
''',
    "wants_tensors__perceptron__valid.py": """\
import torch


def train(X, y, epochs=20):
    w, b = torch.zeros(X.shape[1]), torch.zeros(1)
    for _ in range(epochs):
        for x, label in zip(X, y):
            if label * (torch.dot(x, w) + b) <= 0:
                w, b = w + label * x, b + label
    return w, b
""",
}
