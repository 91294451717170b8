"""The four detectors of Rebizant and Feser, from windows of one signal."""

from collections.abc import Callable

from kbrun.kb.detector import FORMAT, Detector, Floats, Perceptron, Sugeno, chained
from kbrun.learn.anfis import fit_anfis
from kbrun.learn.perceptron import fit_perceptron

CURRENT_SAMPLES = 3  # that a hybrid's second stage reads, beside the first stage's output

Fit = Callable[[Floats, Floats, int], Perceptron | Sugeno]
MODELS: dict[str, tuple[Fit, ...]] = {
    "ann": (fit_perceptron,),
    "anfis": (fit_anfis,),
    "fis-ann": (fit_anfis, fit_perceptron),
    "ann-fis": (fit_perceptron, fit_anfis),
}


def fit_detector(
    model: str, windows: Floats, unstable: Floats, unit: str, window: float, seed: int = 0
) -> Detector:
    """`windows` has a row for each example, newest sample first; `unstable` is 1 or 0."""
    inputs, stages = windows, []
    for fit in MODELS[model]:
        stages.append(fit(inputs, unstable, seed))
        inputs = chained(stages[-1].output(inputs), windows[:, :CURRENT_SAMPLES])
    samples = windows.shape[1]
    return Detector(format=FORMAT, unit=unit, window=window, samples=samples, stages=stages)
