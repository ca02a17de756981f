"""Rewrites the HTML formatting that changes what text means, so that 10³ does not become 103.

The notation is TeX's, as in formulas. Unicode's raised digits would not do, because many
tokenizers turn them back into plain ones.
"""

import html
import re
from functools import partial
from itertools import count

_STYLE = r"vertical-align\s*:\s*(super|sub)\b|text-decoration[^;<>]*?(line-through|overline)"
_FORMATTED = re.compile(
    rf"<(sup|sub|s|del|strike|ol|math|span(?=[^<>]*?(?:{_STYLE})))(\s[^<>]*)?>"
    r"(.*?)(?:</\1\s*>|\Z)",
    re.I | re.S,
)
_DEEPEST_NESTING = 3
_TAG = re.compile(r"</?[a-z][^<>]*>", re.I)
_LIST_ITEM = re.compile(r"<li\b[^<>]*>", re.I)
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|er|re|ère|ème")
_FOOTNOTE_OR_SIGN = re.compile(r"\[\d+\]|[®™©°º]")
_MATHML_FORMS = {
    "msup": "{}<sup>{}</sup>",
    "msub": "{}<sub>{}</sub>",
    "msubsup": "{}<sub>{}</sub><sup>{}</sup>",
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
}


def with_notation(markup: str, depth: int = _DEEPEST_NESTING) -> str:
    """Returns the HTML with superscripts, strike-outs, lists and MathML written out as text."""
    return _FORMATTED.sub(partial(_rewritten, depth - 1), markup) if depth else markup


def _rewritten(depth: int, element: re.Match[str]) -> str:
    kind = (element[2] or element[3] or element[1]).lower()
    inner = with_notation(_from_mathml(element[5]) if kind == "math" else element[5], depth)
    if kind == "math":
        return inner
    if kind == "ol":
        numbers = count(1)
        # Items of nested lists would upset the count, so such a list goes without numbers.
        numbered = _LIST_ITEM.sub(lambda item: f"{item[0]}{next(numbers)}. ", inner)
        return f"<ol>{inner if re.search('<[ou]l', inner, re.I) else numbered}</ol>"
    spaced = html.unescape(_TAG.sub("", inner))
    if not (text := spaced.strip()) or (kind == "overline" and not text.isascii()):
        return inner  # Over kana, a line marks the pitch.
    before = element.string[element.start() - 1 : element.start()]
    after = element.string[element.end() : element.end() + 1]
    if kind in ("sup", "super", "sub"):
        if _FOOTNOTE_OR_SIGN.fullmatch(text) or (
            before.isdigit() and _ORDINAL_ENDING.fullmatch(text)
        ):
            return inner
        sign = "_" if kind == "sub" else "^"
        form = f"{sign}%s" if len(text) == 1 and not after.isdigit() else f"{sign}{{%s}}"
    else:
        form = r"\overline{%s}" if kind == "overline" else "~~%s~~"
    words = html.escape(text) if len(text) == 1 or spaced != text else inner
    return " " * spaced[0].isspace() + form % words + " " * spaced[-1].isspace()


def _from_mathml(markup: str) -> str:
    from .visibility import parse_card  # Too slow for `karl --help`.

    page = parse_card(markup)
    for element in reversed(page.find_all(["annotation", "msqrt", *_MATHML_FORMS])):
        parts = ["".join(part.stripped_strings) for part in element.find_all(recursive=False)]
        form = _MATHML_FORMS.get(element.name, "")
        text = form.format(*parts, "", "", "")
        element.string = rf"\sqrt{{{''.join(parts)}}}" if element.name == "msqrt" else text
    return "".join(page.stripped_strings)
