"""Rebizant and Feser's 9-9-1 perceptron, trained by scikit-learn and kept as plain data."""

import warnings

import numpy as np

from kbrun.kb.detector import Floats, Neuron, Perceptron, rounded

HIDDEN = (9, 9)
ITERATIONS = 1200
DECAY = 0.05  # of the weights
FAINTEST = 1e-4  # of the inputs' widest variance: what varies less is not magnified further


def fit_perceptron(
    inputs: Floats, unstable: Floats, seed: int = 0, iterations: int = ITERATIONS
) -> Perceptron:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, whitening = inputs.mean(axis=0), _whitening(inputs)
    network = MLPClassifier(
        HIDDEN, "tanh", solver="lbfgs", alpha=DECAY, max_iter=iterations, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((inputs - mean) @ whitening, unstable)
    weights, biases = list(network.coefs_), list(network.intercepts_)
    # The first layer takes over the whitening, so that it reads the signal as it is.
    weights[0] = whitening @ weights[0]
    biases[0] = biases[0] - mean @ weights[0]
    layers = [
        [Neuron(weights=own, bias=bias) for own, bias in zip(rounded(w.T), rounded(b), strict=True)]
        for w, b in zip(weights, biases, strict=True)
    ]
    return Perceptron(layers=layers)


def _whitening(inputs: Floats) -> Floats:
    """Neighbouring samples are nearly alike, and what tells a slip is in how they differ."""
    spread = spread_of(inputs)
    variances, directions = np.linalg.eigh(np.cov(inputs / spread, rowvar=False))
    return np.asarray(directions / np.sqrt(variances + FAINTEST * len(spread)) / spread[:, None])


def spread_of(inputs: Floats) -> Floats:
    """Each input's standard deviation, or 1 where it never varies."""
    spread = inputs.std(axis=0)
    return np.where(spread > 1e-9, spread, 1.0)
