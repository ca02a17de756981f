"""What the two planning dialogs say, with no Qt."""

import html
from dataclasses import astuple

from ..karl_shared.api.messages import Outlook
from ..reviewing.exams import Coverage
from ..reviewing.session import Preview

MINUTES_PURPOSE = (
    "Study the cards that add most to what you know. Due cards that you still know well may wait,"
    " and cards at risk may come early."
)
EXAM_PURPOSE = (
    "Until the exam, Study Now spends your daily minutes on the cards of “{deck}” that most raise"
    " your recall on that day. The plan then ends by itself."
)
_SCORES = (
    "With this plan",
    "Without it: Anki's due cards, within the same time",
    "With no more study",
)
_ESTIMATE = "An estimate, in which a card that you never saw counts as wrong."
NO_EARLY_REVIEWS = (
    "No cards are brought forward, because FSRS is off and Anki would then give an early review"
    " too long an interval. You can turn on FSRS in the deck's options."
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def exam_button(days: int | None) -> str:
    if days is None:
        return "Exam Date"
    return {0: "Exam Today", 1: "Exam Tomorrow"}.get(days, f"Exam in {days} Days")


def describe_preview(preview: Preview, minutes: int) -> str:
    kinds = {"due": preview.due, "brought forward": preview.early, "new": preview.new}
    total = sum(kinds.values())
    if not total:
        if preview.limit_reached:
            return "Today's review limit is used up. You can raise it under Custom Study."
        if preview.due_left:
            return "At your pace, that is less than the next card usually takes."
        return "No cards are due, and none is worth bringing forward yet."
    parts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    lines = [f"About {counted(total, 'card')} at your pace: {parts}."]
    if preview.due_left:
        lines.append(f"{counted(preview.due_left, 'due card')} can wait for another time.")
    if (needed := max(1, round(preview.seconds / 60))) < minutes - 1:
        why = "Today's review limit allows" if preview.limit_reached else "There are cards for"
        lines.append(f"{why} only about {counted(needed, 'minute')}.")
    return "\n".join(lines)


def describe_coverage(coverage: Coverage, outlook: Outlook | None) -> str:
    if not coverage.unseen:
        return "You have seen every card in this deck."
    unseen = counted(coverage.unseen, "unseen card")
    if coverage.beyond_limits:
        pace = -(-coverage.unseen // coverage.days)
        return (
            f"The daily limits will not allow {coverage.beyond_limits:,} of the {unseen} before"
            f" the exam. To see them all, allow {counted(pace, 'new card')} a day in the deck's"
            " options."
        )
    if outlook and outlook.unseen:
        missed = min(outlook.unseen, coverage.unseen)
        return f"This time a day leaves out about {missed:,} of the {unseen}. Give it more minutes."
    return f"The daily limits allow the {unseen} in time."


def score_table(outlook: Outlook | None, waiting: str) -> str:
    """Returns HTML. Until there is an outlook, it shows dashes and the text `waiting`."""
    scores = [f"{score:.0%}" for score in astuple(outlook)[:3]] if outlook else ["–"] * 3
    rows = "".join(
        f"<tr><td align=right width=44><b>{score}</b></td><td>&nbsp;&nbsp;{name}</td></tr>"
        for score, name in zip(scores, _SCORES, strict=True)
    )
    note = _ESTIMATE if outlook else html.escape(waiting)
    return f"<b>Expected score</b><table>{rows}</table><br>{note}"
