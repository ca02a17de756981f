"""Each model under the protocol: fitted before a block, and then shown its reviews in turn."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from karl.arrays import Floats, Ints
from karl.history.history import History
from karl.models.fsrs import FsrsHistory
from karl.models.karl.memory import past_inputs
from karl.models.karl.network import Inputs, Network
from karl.models.karl.past import Past, fingerprint
from karl.models.karl.training import try_fine_tuning
from karl.models.karl.weights import DEFAULT_WEIGHTS, NO_TEXT_WEIGHTS, load_weights
from karl.models.protocol import Predictions, blocks, day_starts, spans

Predictor = Callable[[History], Predictions]


def karl_predictor(
    vectors_of: Callable[[History], Floats], weights: Path | None, device: str
) -> Predictor:
    def predict(history: History) -> Predictions:
        prior = load_weights(weights or DEFAULT_WEIGHTS, device, blind_to=fingerprint(history))
        return predict_with_karl(history, vectors_of(history), prior)

    return predict


def no_text_predictor(device: str) -> Predictor:
    return karl_predictor(no_vectors, NO_TEXT_WEIGHTS, device)


def no_vectors(history: History) -> Floats:
    """Hides all text from the model, its length too."""
    return np.zeros((len(history.cards), 1), np.float32)


def predict_with_karl(history: History, vectors: Floats, prior: Network) -> Predictions:
    """As the server would have, had it tried fine-tuning at the start of each block."""
    count = len(history.reviews)
    every, day_start = np.arange(count), day_starts(history)
    past, mornings = Past.of(history, vectors), past_inputs(history, vectors, every, day_start)
    network = prior
    fitted = {0: prior}
    for block in blocks(count):
        trial = try_fine_tuning(past, block.start, prior, network)
        if trial.accepted:
            network = fitted[block.start] = trial.network

    def recall(inputs: Inputs, known: Ints) -> Floats:
        p = np.full(count, np.nan)
        for start, part in spans(list(fitted), known):
            p[part] = past.recall(fitted[start], inputs.take(part), known[part])
        return p

    return Predictions(recall(past.inputs, every), recall(mornings, day_start))


def predict_with_fsrs(history: History) -> Predictions:
    fsrs, count = FsrsHistory(history), len(history.reviews)
    fitted = {
        start: fsrs.recall(fsrs.fit(start)) for start in (0, *(b.start for b in blocks(count)))
    }

    def recall(known: Ints) -> Floats:
        p = np.full(count, np.nan)
        for start, part in spans(list(fitted), known):
            p[part] = fitted[start][part]
        return p

    return Predictions(recall(np.arange(count)), recall(day_starts(history)))
