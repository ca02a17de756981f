"""Cloze deletions, nested ones too, as Anki reads them."""

import re
from dataclasses import dataclass

BLANK = "[...]"

_MARK = re.compile(r"\{\{c(\d[\d,]*)::|\}\}")


@dataclass(slots=True)
class _Span:
    asked: bool = False
    question: str = ""
    answer: str = ""
    hint: str = ""


def split_cloze(markup: str, number: int) -> tuple[str, list[str]]:
    """Returns the field with deletion `number` blanked, and what the blanks hide."""
    spans, answers, position = [_Span()], [], 0
    for mark in _MARK.finditer(markup):
        if not mark[1] and len(spans) == 1:
            continue
        _add_text(spans, markup[position : mark.start()])
        position = mark.end()
        if mark[1]:
            spans.append(_Span(str(number) in (n.lstrip("0") for n in mark[1].split(","))))
            continue
        span = spans.pop()
        if span.answer.startswith("image-occlusion:"):
            continue
        if span.asked:
            span.question = f"[{span.hint}]" if span.hint else BLANK
            answers.append(span.answer)
        spans[-1].question += span.question
        spans[-1].answer += span.answer
    _add_text(spans, markup[position:])
    return spans[0].question, answers


def _add_text(spans: list[_Span], text: str) -> None:
    span = spans[-1]
    if len(spans) > 1 and "::" in text:
        text, span.hint = text.split("::", 1)
    span.question += text
    span.answer += text
