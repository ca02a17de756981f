"""What the test's dialog says."""

from html import escape

from ..karl_shared.experiment_report import (
    ARMS,
    CARDS_A_DAY,
    MEASURE_LABELS,
    POST_TEST,
    SET_SIZE,
    Report,
)
from ..test_mode.schedule import Schedule
from .plan_text import counted

INTRODUCTION = (
    "Find out whether you learn better with FSRS or with KAR³L. Each schedules one of two matched"
    f" sets of {SET_SIZE} new cards, and you are not told which until the end.\n\nYou answer"
    f" {2 * CARDS_A_DAY} cards a day for {POST_TEST - 1} days, then all {2 * SET_SIZE} on the last"
    " day. These are ordinary answers in Anki. Until then the cards are left out of your usual"
    " study here; please do not study them on another device. Nothing leaves this computer unless"
    " you save the report and send it."
)
INSTRUCTIONS = (
    "Show the answer as soon as you have recalled it or given up, as that is what is timed."
    " Then press Again if you were wrong, and another button if you were right."
)
END_EARLY = (
    "The test cannot be resumed, and its report cannot be pooled with others. Your answers stay,"
    " and its cards return to your usual study."
)


def heading(schedule: Schedule) -> str:
    return f"Day {schedule.day} of {POST_TEST}{': the post-test' * (schedule.day == POST_TEST)}"


def describe_day(schedule: Schedule) -> str:
    if schedule.left:
        return f"{counted(schedule.left, 'card')} to go today.\n\n{INSTRUCTIONS}"
    if not schedule.done:
        return ""
    tomorrow = "the post-test" if schedule.day + 1 == POST_TEST else f"day {schedule.day + 1}"
    return f"Done for today. Come back tomorrow for {tomorrow}. If you miss a day, the test waits."


def report_table(report: Report) -> str:
    rows = zip(MEASURE_LABELS, *(report.measures(arm).shown() for arm in ARMS), strict=True)
    header = "".join(f"<th align=right>{escape(name)}</th>" for name in ARMS.values())
    body = "".join(
        f"<tr><td>{label}</td>{''.join(f'<td align=right>{cell}</td>' for cell in cells)}</tr>"
        for label, *cells in rows
    )
    return f"<table width=100% cellpadding=3><tr><th></th>{header}</tr>{body}</table>"


def describe_report(report: Report) -> str:
    lines = [
        f"Throughput is {SET_SIZE} × post-test accuracy ÷ response time, so higher is better."
        f" With {SET_SIZE} cards a set, one person's difference may well be chance."
    ]
    departures = [
        (report.missed_days, "missed day", ""),
        (report.outside_reviews, "review", " outside the test"),
        (report.untested_cards, "card", " without a post-test answer"),
    ]
    if noted := [counted(count, noun) + rest for count, noun, rest in departures if count]:
        lines.append(f"Noted in the report: {'; '.join(noted)}.")
    lines.append("The saved report holds grades and times under a random id, and no card text.")
    return "\n\n".join(lines)
