"""Fit a stream of six million rows: MNIST a hundred times. The argument is its folder."""

import sys

import numpy as np
from run import peak_megabytes, timed

import reflin

X, labels, *_ = reflin.datasets.mnist("ge5", data=sys.argv[1] if len(sys.argv) > 1 else None)
chunks = ((X[i : i + 10_000], labels[i : i + 10_000]) for i in list(range(0, 60_000, 10_000)) * 100)
model, seconds = timed(lambda: reflin.fit_stream(reflin.LeastSquares(), chunks))
errors = np.sum(reflin.predict(model, X) != labels)
print(f"{seconds:.0f} s, peak {peak_megabytes():.0f} MB, rank {model.rank}, {errors} errors")
