"""Which elements of a card are hidden before any script runs."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag
from soupsieve import SelectorSyntaxError

_NEVER_DRAWN = ["script", "style", "template", "title", "audio", "video"]
_HIDING = {"display": "none", "visibility": "hidden"}
_DECLARATION = re.compile(r"(?<![\w-])(display|visibility)\s*:\s*([\w-]+)", re.I)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_AT_STATEMENT = re.compile(r"@(?:import|charset)[^\n]*")


def parse_card(markup: str) -> BeautifulSoup:
    """Parses the markup inside the elements that Anki puts around a card."""
    markup = markup.replace("<![", "<!")  # The parser raises on sections that browsers ignore.
    return BeautifulSoup(f'<div class="card"><div id="qa">{markup}</div></div>', "html.parser")


def hidden_elements(page: BeautifulSoup, css: str = "") -> list[Tag]:
    """Finds what CSS or markup hides. The last rule wins, and an inline style beats them all.

    The summary of a closed `<details>` is moved in front of it, since it stays visible.
    """
    sheets = [css, *(style.get_text() for style in page.find_all("style"))]
    styled = [(element, "display: none") for element in page.select("[hidden]")]
    for selector, block in _rules("\n".join(sheets)):
        if _DECLARATION.search(block):
            styled += [(element, block) for element in _select(page, selector)]
    styled += [(element, str(element["style"])) for element in page.select("[style]")]

    # Tags compare by content, so they are told apart by identity.
    settings = {
        (id(element), name.lower()): (element, value.lower())
        for element, block in styled
        for name, value in _DECLARATION.findall(block)
    }
    hidden = [element for (_, name), (element, value) in settings.items() if value == _HIDING[name]]
    return hidden + page.find_all(_NEVER_DRAWN) + _folded(page)


def _folded(page: BeautifulSoup) -> list[Tag]:
    closed = page.select("details:not([open])")
    for details in closed:
        if summary := details.find("summary", recursive=False):
            details.insert_before(summary)
    return list(closed)


def _rules(css: str) -> Iterator[tuple[str, str]]:
    """Top-level selectors with their declarations. What `@media` holds depends on the screen."""
    css = _AT_STATEMENT.sub("", _COMMENT.sub("", css))
    depth = start = opened = 0
    for brace in re.finditer("[{}]", css):
        if brace[0] == "{":
            opened = opened if depth else brace.start()
            depth += 1
            continue
        if depth == 1 and "{" not in (block := css[opened + 1 : brace.start()]):
            yield css[start:opened].strip(), block
        depth = max(depth - 1, 0)
        start = start if depth else brace.end()


def _select(page: BeautifulSoup, selector: str) -> list[Tag]:
    try:
        return page.select(selector)
    except (SelectorSyntaxError, NotImplementedError):  # Typos, at-rules and pseudo-elements.
        return []
