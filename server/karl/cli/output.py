"""What a command shows: its results on standard output, and its progress on standard error."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from karl.research.report import Table
from karl_shared.card_text.fields import printable_line


def print_results(summary: object, as_json: bool, *parts: Table | str) -> None:
    """Prints the summary as JSON, or else the tables and sentences that were made from it."""
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
        return
    for part in parts:
        if isinstance(part, Table):
            print_table(part)
        else:
            print(part)


def print_table(table: Table) -> None:
    import rich.box
    import rich.table
    from rich.console import Console
    from rich.text import Text

    shown = rich.table.Table(
        title=Text(table.title), title_justify="left", box=rich.box.SIMPLE_HEAD
    )
    for place, name in enumerate(table.header):
        shown.add_column(Text(name), justify="right" if place else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(printable_line(cell)) for cell in row))
    console = Console()
    # A pipe has no width to fit.
    (console if console.is_terminal else Console(width=200)).print(shown)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `progress(done, total)`, which draws on standard error."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
        bar.update(task, completed=1, total=1)
