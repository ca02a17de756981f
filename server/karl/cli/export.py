"""`karl export`."""

import sys
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from karl.cli.options import check_output, deck_named
from karl.service.profiles.folders import stored_profiles
from karl_shared.api.messages import Outcome
from karl_shared.api.sharing import ExportRequest
from karl_shared.atomic import replace_file
from karl_shared.card_text.fields import printable_line
from karl_shared.errors import KarlError
from karl_shared.home import karl_home


def export(
    file: Annotated[Path, typer.Argument(help="An Anki collection or package.")],
    out: Annotated[Path, typer.Option(metavar="OUT.parquet", help="Where the log goes.")],
    deck: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this deck and its subdecks. Repeatable."),
    ] = None,
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Include the cards' text and the decks' names.")
    ] = False,
) -> None:
    """Write a study log for researchers, under a random id. The file is never changed."""
    check_output(out, [file], (".parquet",))
    if out.suffix.lower() != ".parquet":
        raise KarlError(f"--out must end in .parquet, or no command would read it: {out}")

    import numpy as np

    from karl.history.anki_file import open_copy
    from karl.history.days import day_origin
    from karl.history.export_file import as_parquet, exported_by
    from karl.history.store import Records
    from karl.service.export.exporting import make_export
    from karl_shared.anki_data.collection import day_start, read_cards, read_reviews
    from karl_shared.anki_data.records import ReviewRecord

    with open_copy(file) as col:
        cards = read_cards(col, col.find_cards(""))
        named = [col.decks.deck_and_child_ids(deck_named(col, name)) for name in deck or ()]
        ids = sorted(set(chain(*named) if deck else (card.deck_id for card in cards)))
        names = {int(each.id): each.name for each in col.decks.all_names_and_ids()}
        revlog = np.array(read_reviews(col), np.int64).reshape(-1, len(ReviewRecord._fields))
        records = Records(
            col.crt, day_origin(col.crt, day_start(col)), cards, revlog, _stored_outcomes()
        )
    request = ExportRequest(ids, with_text, [names.get(id_, "") for id_ in ids])
    made = make_export(karl_home(), records, request)
    if not len(made.table):
        raise KarlError(f"found no graded reviews in {'those decks' if deck else file}")
    if out.exists() and out.stat().st_size and exported_by(out) != made.table["user_id"][0].as_py():
        raise KarlError(f"{out} would be overwritten, and is not an export of this learner")
    replace_file(out, as_parquet(made.table), durable=True)
    text = "with their text and deck names" if with_text else "without text or deck names"
    print(f"Wrote {len(made.table):,} reviews and {made.cards:,} cards, {text}, to {out}.")


def _stored_outcomes() -> list[Outcome]:
    from karl.history.store import Store

    outcomes = []
    for folder in stored_profiles(karl_home()):
        try:
            with closing(Store(folder.store)) as store:
                outcomes += store.outcomes()
        except KarlError as error:  # The store may well be another collection's.
            print(printable_line(f"karl: left out a profile's log: {error}"), file=sys.stderr)
    return outcomes
