"""The constants of the default model. They are stored with its weights, which depend on them."""

from typing import NamedTuple

import numpy as np


class Config(NamedTuple):
    # A rough expectation of each review, from FSRS and four pools' levels, defines "surprise".
    first_logit: float = 0.8
    repeat_logits: tuple[float, float] = (1.2, 2.2)  # Within a day: after a failure, after a pass.
    later_logit: tuple[float, float] = (0.9, 0.6)  # A constant, and the weight of FSRS's logit.
    level_priors: tuple[float, float, float, float] = (8.0, 10.0, 12.0, 6.0)  # Precisions.
    level_damping: tuple[float, float, float, float] = (1.0, 1.0, 2.0, 2.0)
    # A run of surprises is mostly form, and must not move what lasts. An answer counts half toward
    # what lasts after a run of this much surprise, or of this many failures.
    run_surprise: float = 2.7
    run_failures: float = 2.0
    settling_rate: float = 1 / 12  # Until a change has settled, a run can still take it back.

    # Each running mean forgets this share of what it holds, with each review.
    card_rate: float = 0.1
    habit_rate: float = 0.3
    level_rate: float = 0.01
    usual_rate: float = 0.005
    long_rate: float = 0.0015
    form_rates: tuple[float, float, float] = (1 / 3, 1 / 12, 1 / 60)

    sitting_gap_seconds: float = 1800.0
    answer_seconds: tuple[float, float, float] = (0.5, 7.4, 60.0)  # Least, usual and most.
    assumed_interval_days: float = 5.0  # For a card whose early history and interval are unknown.
    adjacent_cards: int = 8  # On each side, in the order in which cards were made.
    most_siblings: int = 32  # On each side.

    hidden_units: int = 32
    curve_decay: float = 0.1542  # FSRS-6's default.
    least_days: float = 0.5  # The lasting curve is flat before this.
    # The weights of the curve, of the card's age and of its ceiling, before training.
    own_weights: tuple[float, float, float] = (1.0, 0.03, 0.03)
    least_curve_weight: float = 0.25
    form_hours: float = 2.5  # Form falls to 1/e of itself in this time.
    # A review is stamped when it is answered, so a short gap since another card's review would give
    # away how long the answer took. Form therefore stays whole for this long.
    form_delay_seconds: float = 900.0

    # The adapter's prior variances: of the constant and of those three weights, and then of the
    # weights of lasting evidence and of form.
    own_variances: tuple[float, float, float, float] = (0.03, 0.02, 0.003, 0.003)
    lasting_variance: tuple[float, float] = (0.015, 0.001)  # For unseen cards, and for seen.
    form_variance: float = 0.004
    drift: float = 1e-4  # Each review adds back this share of the prior variance.
    # Two filters take turns to start afresh, and the older one is used. So the adapter depends on
    # at most two windows of reviews, and a history of any length is as quick to take in.
    window: int = 8192

    def is_sound(self) -> bool:
        """Whether a model can run with these constants, which may come from anyone's file."""
        for name, value in self._asdict().items():
            most = 1 if name.endswith(("rate", "rates", "drift")) else Config().window
            if not all(0 < each <= most for each in np.ravel(value)):
                return False
        return True
