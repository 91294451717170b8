"""Jang's ANFIS: a Sugeno system started by clustering, and tuned by his hybrid rule.

In each epoch least squares gives the rules' outputs, and one step of gradient descent moves
their membership functions.
"""

import warnings

import numpy as np

from kbrun.kb.detector import Floats, FuzzyRule, Sugeno, rounded, rule_shares
from kbrun.learn.perceptron import spread_of

RULES = 3
EPOCHS = 200
STEP = 0.05  # in standard deviations of an input, at first
NARROWEST = 0.05  # the same
RIDGE = 1e-6
MEMORY = 0.9  # of the gradient and its size, from epoch to epoch


def fit_anfis(inputs: Floats, unstable: Floats, seed: int = 0, epochs: int = EPOCHS) -> Sugeno:
    mean, spread = inputs.mean(axis=0), spread_of(inputs)
    scaled = (inputs - mean) / spread
    premises = _clustered(scaled, seed)
    drift, size = np.zeros_like(premises), np.zeros_like(premises)
    for epoch in range(epochs):
        gradient = premise_gradient(scaled, unstable, premises)
        drift = MEMORY * drift + (1 - MEMORY) * gradient
        size = MEMORY * size + (1 - MEMORY) * gradient**2
        premises -= STEP * (1 - epoch / epochs) * drift / (np.sqrt(size) + 1e-12)
        premises[1] = np.maximum(premises[1], np.log(NARROWEST))
    centres, widths = premises[0], np.exp(premises[1])
    outputs = consequents(scaled, unstable, rule_shares(scaled, centres, widths))
    slopes = outputs[:, :-1] / spread
    constants = outputs[:, -1] - slopes @ mean
    parts = map(rounded, (centres * spread + mean, widths * spread, slopes, constants))
    rules = [
        FuzzyRule(centres=c, widths=w, slopes=s, constant=k)
        for c, w, s, k in zip(*parts, strict=True)
    ]
    return Sugeno(rules=sorted(rules, key=lambda rule: rule.centres[0]))


def _clustered(scaled: Floats, seed: int) -> Floats:
    """The memberships' centres, and the logarithms of their widths."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = KMeans(RULES, n_init=3, random_state=seed).fit(scaled).cluster_centers_
    return np.array([centres, np.zeros_like(centres)])


def _with_ones(inputs: Floats) -> Floats:
    return np.column_stack((inputs, np.ones(len(inputs))))


def consequents(inputs: Floats, target: Floats, shares: Floats) -> Floats:
    """Each rule's slopes and constant, by least squares."""
    design = (shares[:, :, None] * _with_ones(inputs)[:, None, :]).reshape(len(inputs), -1)
    normal = design.T @ design + RIDGE * len(inputs) * np.eye(design.shape[1])
    return np.asarray(np.linalg.solve(normal, design.T @ target).reshape(shares.shape[1], -1))


def premise_gradient(inputs: Floats, target: Floats, premises: Floats) -> Floats:
    """Of half the mean squared error, with the best consequents for these premises."""
    centres, widths = premises[0], np.exp(premises[1])
    shares = rule_shares(inputs, centres, widths)
    answers = _with_ones(inputs) @ consequents(inputs, target, shares).T
    output = (shares * answers).sum(axis=1, keepdims=True)
    blame = (output - target[:, None]) * shares * (answers - output) / len(inputs)
    total, first, second = blame.sum(axis=0)[:, None], blame.T @ inputs, blame.T @ inputs**2
    by_centres = first - total * centres
    by_widths = second - 2 * first * centres + total * centres**2
    return np.array([by_centres / widths**2, by_widths / widths**2])
