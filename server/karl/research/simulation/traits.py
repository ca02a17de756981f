"""What the simulated learners take from real ones. `estimation.py` computes these figures."""

from typing import NamedTuple


class AnswerBehaviour(NamedTuple):
    first_seconds: float  # The mean for a card's first answer.
    pass_seconds: float  # These two are on a later day than the card's last answer.
    failure_seconds: float
    step_pass_seconds: float  # These two are on the same day.
    step_failure_seconds: float
    doubt_slope: float  # Of a pass's log time against the chance of failing.
    card_time_spread: float  # Standard deviations of log time, between cards and within one.
    answer_time_spread: float
    first_pass_rate: float
    step_pass_rate: float
    hard_share: float  # Of passes.
    easy_share: float


class Kinship(NamedTuple):
    difficulty_spread: float  # The standard deviation of hidden difficulty, in log-odds.
    note_share: float  # Of its variance.
    topic_share: float
    note_transfer: float  # Log-odds of recall for each unit of warmth.
    topic_transfer: float


ANSWER_BEHAVIOUR = AnswerBehaviour(
    15.18, 11.24, 19.74, 12.74, 19.92, 0.8, 0.36, 0.73, 0.71, 0.9, 0.09, 0.03
)
KINSHIP = Kinship(1.08, 0.28, 0.07, 0.38, -0.05)

LEARNERS = {"fsrs": Kinship(KINSHIP.difficulty_spread, 0.0, 0.0, 0.0, 0.0), "topics": KINSHIP}
