"""The whole analysis beside R's own MASS::lda and manova."""

import shutil
import subprocess

import numpy as np
import pytest

import reflin

CASES = {
    "iris": ("iris[1:4]", "iris$Species", None),
    "crabs": ("crabs[4:8]", "paste(crabs$sp, crabs$sex)", None),
    "crabs by sex": ("crabs[-(1:30), 4:8]", "crabs$sex[-(1:30)]", None),
    "glass": ("fgl[1:9]", "fgl$type", None),
    "glass with priors": ("fgl[1:9]", "fgl$type", (0.05, 0.3, 0.1, 0.25, 0.2, 0.1)),
}
PROGRAM = """
suppressMessages(library(MASS))
X <- as.matrix({X}); y <- factor(as.integer(factor({y}))); prior <- {prior}
fit <- lda(X, y, prior = prior); found <- predict(fit); out <- lda(X, y, prior = prior, CV = TRUE)
all <- list(
  X = X, y = as.integer(y), counts = fit$counts, priors = fit$prior, means = fit$means,
  loadings = fit$scaling, explained = fit$svd^2 / sum(fit$svd^2), projection = found$x,
  posterior = found$posterior, held_out = out$posterior, classes = as.integer(out$class),
  wilks = summary(manova(X ~ y), test = "Wilks")$stats[1, 2:6])
for (name in names(all)) cat(name, NROW(all[[name]]), sprintf("%.17g", t(all[[name]])), "\\n")
"""


def in_r(X, y, priors):
    has_mass = ["Rscript", "-e", "library(MASS)"]
    if not shutil.which("Rscript") or subprocess.run(has_mass, capture_output=True).returncode:
        pytest.skip("Rscript with MASS is not installed")
    prior = f"c{priors}" if priors else "as.vector(table(y)) / length(y)"
    program = PROGRAM.format(X=X, y=y, prior=prior)
    text = subprocess.run(
        ["Rscript", "-"], input=program, capture_output=True, text=True, check=True
    )
    lines = map(str.split, text.stdout.splitlines())
    return {name: np.array(values, float).reshape(int(n), -1) for name, n, *values in lines}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_analysis_is_that_of_mass(case):
    r = in_r(*CASES[case])
    X, y = r["X"], r["y"][:, 0]
    model = reflin.fit(reflin.Fisher(threshold="bayes", priors=CASES[case][2]), X, y)
    found = reflin.summary(model)
    signs = np.sign(np.sum(found.loadings * r["loadings"], axis=0))
    projection = (X - found.priors @ found.means) @ found.loadings
    if len(model.classes) > 2:
        projection = reflin.project(model, X)
    # MASS keeps the priors of the whole data while it leaves a row out.
    held_out = reflin.cross_validate(reflin.Fisher(priors=found.priors), X, y, folds="loo")
    ours = {name: getattr(found, name) for name in ("counts", "priors", "means", "explained")} | {
        "loadings": found.loadings * signs,
        "projection": projection * signs,
        "posterior": reflin.posterior(model, X),
        "held_out": held_out.posterior,
        "classes": held_out.predictions,
    }
    for name, values in ours.items():
        np.testing.assert_allclose(values, r[name].reshape(values.shape), 0, 1e-8, err_msg=name)
    statistic, F, df, p = found.wilks
    np.testing.assert_allclose([statistic, F, *df, p], r["wilks"][:, 0], rtol=1e-8)
