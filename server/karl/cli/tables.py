"""Tables of figures on standard output."""

from typing import TYPE_CHECKING

from karl_shared.card_text.fields import printable_line

if TYPE_CHECKING:
    from karl.research.report import Table


def print_table(table: "Table") -> None:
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
