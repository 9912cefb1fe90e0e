"""Implementations as source, with holes for their conventions, for `generated` to fill and mutate.

A line that ends in `# fixed` is never mutated, and one that ends in `# update` moves the answer.
"""

PERCEPTRON = """
def fit(X, t):
    n, d = X.shape  # fixed
    w, b = {start}  # fixed
    for epoch in range(1, {cap} + 1):
        mistakes = 0
        for i in {order}:
            score = X[i] @ w + b
            if {test}:
                w = w + {rate} * t[i] * X[i]  # update
                b = b + {rate} * t[i]{bias_step}  # update
                mistakes = mistakes + 1
        if mistakes == 0:
            break
    return {output}  # fixed
"""
PERCEPTRON_CLASS = """
class Model:
    def fit(self, X, y):
        (n, d), t = X.shape, np.where(y > 0, 1, -1)  # fixed
        self.w, self.b = {start}  # fixed
        for epoch in range(1, {cap} + 1):
            errors = 0
            for i in {order}:
                score = np.dot(self.w, X[i]) + self.b
                if {test}:
                    step = {rate} * t[i]
                    self.b += step{bias_step}  # update
                    self.w += step * X[i]  # update
                    errors += 1
            if errors == 0:
                break
        return self  # fixed

fit = Model  # fixed
"""
BATCH = """
def fit(X, t):
    n, d = X.shape  # fixed
    w, b = {start}  # fixed
    for epoch in range(1, {cap} + 1):
        scores = X @ w + b
        wrong = [i for i, score in zip(range(n), scores) if {test}]
        if len(wrong) == 0:
            break
        w = w + {rate} * (t[wrong] @ X[wrong])  # update
        b = b + {rate} * t[wrong].sum(){bias_step}  # update
    return {output}  # fixed
"""
VARIABLE_STEP = """
def fit(X, t):
    n, d = X.shape  # fixed
    w, b = {start}  # fixed
    for epoch in range(1, {cap} + 1):
        if (t * (X @ w + b) > 0).all():
            break
        for i in {order}:
            shortfall = {margin} - t[i] * (X[i] @ w + b)
            if shortfall > 0:
                size = {factor} * shortfall / (X[i] @ X[i] + 1)
                w = w + size * t[i] * X[i]  # update
                b = b + size * t[i]  # update
    return {output}  # fixed
"""
DUAL = """
def fit(X, t):
    n, d = X.shape  # fixed
    gram = X @ X.T
    counts, b = np.zeros(n), 0.0  # fixed
    for epoch in range(1, {cap} + 1):
        mistakes = 0
        for i in {order}:
            score = (counts * t) @ gram[i] + b
            if {test}:
                counts[i] = counts[i] + {rate}  # update
                b = b + {rate} * t[i]{bias_step}  # update
                mistakes = mistakes + 1
        if mistakes == 0:
            break
    w = (counts * t) @ X  # update
    return {output}  # fixed
"""
LEAST_SQUARES = """
def fit(X, t):
    n, d = X.shape  # fixed
    targets = {targets}  # fixed
    normal, right = {ridge} * np.eye(d + 1), np.zeros(d + 1)  # fixed
    for i in {order}:
        row = np.append(X[i], 1)
        normal = normal + np.outer(row, row)  # update
        right = right + targets[i] * row  # update
    a = np.linalg.pinv(normal) @ right  # update
    w, b = a[:d], a[d]
    return {output}  # fixed
"""
LEAST_SQUARES_CENTRED = """
def fit(X, t):
    n, d = X.shape  # fixed
    targets = {targets}  # fixed
    mean = X.mean(axis=0)
    centred = X - mean
    scatter = centred.T @ centred + {ridge} * np.eye(d)  # update
    w = np.linalg.pinv(scatter) @ (centred.T @ targets)  # update
    b = targets.mean() - w @ mean  # update
    return {output}  # fixed
"""
DESCENT = """
def fit(X, t):
    n, d = X.shape  # fixed
    w, b = {start}  # fixed
    targets, rate = {targets}, {factor} / (n + (X * X).sum())  # fixed
    for epoch in range(1, {cap} + 1):
        errors = X @ w + b - targets
        w = w - rate * (errors @ X)  # update
        b = b - rate * errors.sum()  # update
    return {output}  # fixed
"""
WIDROW_HOFF = """
def fit(X, t):
    n, d = X.shape  # fixed
    w, b = {start}  # fixed
    targets, rate = {targets}, 0.03 * {factor}  # fixed
    for epoch in range(1, {cap} + 1):
        for i in {order}:
            error = targets[i] - (X[i] @ w + b)
            w = w + rate * error * X[i]  # update
            b = b + rate * error  # update
    return {output}  # fixed
"""
HO_KASHYAP = """
def fit(X, t):
    n, d = X.shape  # fixed
    Y = np.column_stack([X, np.ones(n)]) * t[:, None]
    inverse = np.linalg.pinv(Y)  # update
    margins = {first_b}  # fixed
    for epoch in range(1, {cap} + 1):
        a = inverse @ margins  # update
        e = Y @ a - margins
        if {solved}:
            break
        if (e <= 1e-9).all():
            return None
        margins = margins + {factor} * (e + np.abs(e))  # update
    w, b = a[:d], a[d]
    return {output}  # fixed
"""
FISHER = """
def fit(X, t):
    n, d = X.shape  # fixed
    means = [X[t < 0].mean(axis=0), X[t > 0].mean(axis=0)]
    scatter = {ridge} * np.eye(d)  # fixed
    for i in {order}:
        off = X[i] - means[int(t[i] > 0)]
        scatter = scatter + np.outer(off, off){share}  # update
    w = np.linalg.pinv(scatter) @ (means[1] - means[0])  # update
    prior = {prior}  # fixed
    b = prior - w @ (means[1] + means[0]) / 2  # update
    return {output}  # fixed
"""
FISHER_BY_CLASS = """
def fit(X, t):
    n, d = X.shape  # fixed
    high, low = X[t > 0], X[t < 0]
    m1 = high.mean(axis=0)
    m0 = low.mean(axis=0)
    S1 = (high - m1).T @ (high - m1)  # update
    S0 = (low - m0).T @ (low - m0)  # update
    within = {pooled} + {ridge} * np.eye(d)  # update
    w = np.linalg.pinv(within) @ (m1 - m0)  # update
    prior = {prior}  # fixed
    b = prior - (w @ m1 + w @ m0) / 2  # update
    return {output}  # fixed
"""
TEMPLATES = {
    "perceptron": [PERCEPTRON, PERCEPTRON_CLASS],
    "batch-perceptron": [BATCH],
    "variable-step-perceptron": [VARIABLE_STEP],
    "dual-perceptron": [DUAL],
    "least-squares": [LEAST_SQUARES, LEAST_SQUARES_CENTRED],
    "least-squares-descent": [DESCENT],
    "widrow-hoff": [WIDROW_HOFF],
    "ho-kashyap": [HO_KASHYAP],
    "fisher": [FISHER, FISHER_BY_CLASS],
}
