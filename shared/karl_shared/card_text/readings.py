"""Readings in square brackets: Anki's furigana, and the annotations that Migaku's script hides."""

import re

_FURIGANA = re.compile(r"(?:^| |(?<=[>\]]))([^ >\[\]]++)\[(?!sound:|/?(?:\$|latex))([^\]]++)\]")
_FURIGANA_FORMS = {"furigana": r"\1(\2)", "kanji": r"\1", "kana": r"\2"}

# A field is Migaku's if it has one annotation that can be nothing else, unlike `a[i,j]`.
_CJK = "\u3000-\u9fff\uf900-\ufaff\uff00-\uffef"
_MIGAKU_CJK = re.compile(
    rf"\[(?<=[{_CJK}]\[)(?:[{_CJK},]*+|[a-zü]+\d[a-zü\d ]*+);[a-z\d,]*+\]", re.I
)
_MIGAKU_EUROPEAN = re.compile(
    r"\[(?<=\w[\w)]\[)[^\W\d_][^\[\],]++,(?:nn?|v|adj|adv|adp|art|pron|conj|num)\b,[^\[\]]*+\]"
)
_CJK_ANNOTATION = re.compile(r"(?<=\S)\[(?!sound:|/?(?:\$|latex))([^\[\],;]*+)[^\[\]]*+\]")
_EUROPEAN_ANNOTATION = re.compile(r"(?:\(([^()]*+)\)|(?<=\S))\[(?!sound:)[^\[\],]*+,[^\[\]]*+\]")
_UNPARSED = re.compile(r"(?<!\{)\{([^{}]*+)\}")
_WORD_GAP = re.compile(rf"(?<=[{_CJK})>}}]) (?=[{_CJK}<{{])")


def with_readings(markup: str, filters: tuple[str, ...]) -> str:
    """The field as the furigana filters among `filters` show it. No other filter changes words."""
    if "[" not in markup:
        return markup
    forms = [_FURIGANA_FORMS[name] for name in filters if name in _FURIGANA_FORMS]
    if _MIGAKU_CJK.search(markup):
        markup = _CJK_ANNOTATION.sub(lambda note: note[1] and f"[{note[1]}]", markup)
        markup = _with_furigana(_UNPARSED.sub(r"\1", markup), forms or [_FURIGANA_FORMS["kanji"]])
        return _WORD_GAP.sub("", markup)
    if _MIGAKU_EUROPEAN.search(markup):
        markup = _EUROPEAN_ANNOTATION.sub(r"\1", markup)
    return _with_furigana(markup, forms)


def _with_furigana(markup: str, forms: list[str]) -> str:
    for form in forms:
        markup = _FURIGANA.sub(form, markup.replace("&nbsp;", " "))
    return markup
