"""Study logs as CSV or Parquet: one row a review, any number of learners."""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from karl.history.days import usual_night
from karl.history.export_file import checked_metadata
from karl.history.history import Cards, History, Reviews
from karl.history.limits import MAX_CARDS, MAX_LOG_BYTES, TooLargeError, check_counts, check_size
from karl_shared.anki_data.records import AGAIN, EASY, GOOD, MOST_HINT_SYLLABLES, CardRecord
from karl_shared.card_text.sides import MAX_SIDE_LENGTH
from karl_shared.errors import KarlError

_REQUIRED = ("user_id", "card_id", "reviewed_at")
_SIDES, _AMOUNTS = ("front", "back"), ("duration_ms", "feedback_ms", "hint")
_OPTIONAL = ("rating", "response", "note_id", "deck", *_SIDES, *_AMOUNTS)
_PAPER_NAMES = {
    "utc_datetime": "reviewed_at",
    "elapsed_milliseconds": "duration_ms",
    "card_text": "front",
    "deck_name": "deck",
}
# The revlog.csv of the FSRS tools. Other logs may use these names for anything.
_FSRS_NAMES = {
    "review_time": "reviewed_at",
    "review_rating": "rating",
    "review_duration": "duration_ms",
    "review_state": "review_state",
}
_KNOWN = (*_REQUIRED, *_OPTIONAL, *_FSRS_NAMES)
_RESPONSES = {"true": GOOD, "1": GOOD, "1.0": GOOD, "false": AGAIN, "0": AGAIN, "0.0": AGAIN}
_HEADER_WITHIN = 20  # Lines, since spreadsheets put titles above it.


def read_study_log(path: Path) -> Iterator[tuple[str, History]]:
    """Yields each learner's id and history. The id is empty in an FSRS log that names none."""
    try:
        check_size(path.stat().st_size, MAX_LOG_BYTES)
        table = _checked(_parquet(path) if path.suffix.lower() == ".parquet" else _csv(path))
    except UnicodeDecodeError as error:
        raise KarlError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, ValueError, TooLargeError, csv.Error, pa.ArrowException) as error:
        raise KarlError(f"{path}: {str(error).strip().splitlines()[0]}") from error
    for user, rows in table.sort_values("ms", kind="stable").groupby("user_id"):
        yield str(user), _history(rows)


def _parquet(path: Path) -> pd.DataFrame:
    """Checks the text's full size first, since a small file can repeat a long text on each row."""
    about = checked_metadata(path)
    _refuse_resaved_export(about.schema.names)
    names = [name for name in about.schema.names if _column_name(name) in _KNOWN]
    with parquet.ParquetFile(path, read_dictionary=names) as file:
        raw, size = file.read(names).to_pandas(ignore_metadata=True), 0
    for name in raw.select_dtypes("category"):
        if _column_name(name) in _SIDES:
            raw[name] = raw[name].map(_cut, na_action="ignore")
        size += raw[name].map(lambda text: len(str(text))).astype(float).sum()
    check_size(size, MAX_LOG_BYTES)
    return raw


def _refuse_resaved_export(columns: Iterable[str]) -> None:
    if {"card_order", "template_id", "after_reset"} <= set(columns):
        raise ValueError(
            "it is an export that was saved again without its metadata. Use the original, or"
            " drop its card_order column to have it read as a plain log"
        )


def _cut(text: object) -> str:
    return (text.decode() if isinstance(text, bytes) else str(text)).strip()[:MAX_SIDE_LENGTH]


def _csv(path: Path) -> pd.DataFrame:
    with path.open(encoding="latin-1") as lines:  # Any kind of line break reads as \n.
        blocks = iter(partial(lines.read, 2**20), "")
        check_counts(reviews=sum(block.count("\n") for block in blocks) - _HEADER_WITHIN)
    csv.field_size_limit(2**31 - 1)  # A long card is cut later.
    with path.open(encoding="utf-8-sig", newline="") as file:
        for above, line in enumerate(islice(file, _HEADER_WITHIN)):
            for separator in ",;\t|":
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if {"user_id", "review_time"} & set(map(_column_name, header)):
                    rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
                    return _table(header, dict(enumerate(rows, above + 2)))
    raise ValueError("found no header row with a user_id or review_time column")


def _table(header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    """Rows go by their numbers in a spreadsheet, so that a message can name one."""
    width = len(header)
    named = max(place for place, name in enumerate(header, 1) if name.strip())
    rows = {line: row for line, row in rows.items() if any(map(str.strip, row))}
    for line, row in rows.items():
        if any(row[width:]) or len(row) < named:
            raise ValueError(f"row {line} has {len(row)} fields where the header has {width}")
    cells = [(row + [""] * width)[:width] for row in rows.values()]
    return pd.DataFrame(cells, columns=header, index=np.array(list(rows), int) - 1, dtype=object)


def _column_name(name: object) -> str:
    plain = "_".join(str(name).lower().replace("-", " ").split())
    return _PAPER_NAMES.get(plain, plain)


def _checked(raw: pd.DataFrame) -> pd.DataFrame:
    """Gives the known columns their proper types. A ValueError names the first bad cell."""
    raw = raw.rename(columns=_column_name)
    _refuse_resaved_export(raw.columns)
    is_fsrs = "review_time" in raw and "reviewed_at" not in raw
    raw = raw.rename(columns=_FSRS_NAMES if is_fsrs else {})
    columns = [*_REQUIRED, *_OPTIONAL, *["review_state"] * is_fsrs]
    required = _REQUIRED[1:] if is_fsrs and "user_id" not in raw else _REQUIRED
    # Messages name a column as the file does.
    spelt = {ours: theirs for theirs, ours in _FSRS_NAMES.items() if is_fsrs and theirs != ours}
    raw = raw.loc[:, raw.columns.isin(columns)]
    if raw.columns.has_duplicates:
        raise ValueError(f"two columns are named {raw.columns[raw.columns.duplicated()][0]}")
    for name in (*required, "response" if "response" in raw else "rating"):
        if name not in raw:
            raise ValueError(f"the column {spelt.get(name, name)} is missing")
    if not pd.api.types.is_integer_dtype(raw.index):
        raw = raw.reset_index(drop=True)
    table = raw.astype("string").fillna("").apply(lambda column: column.str.strip())
    table = table[(table != "").any(axis=1)].reindex(columns=columns, fill_value="")
    if table.empty:
        raise ValueError("it holds no reviews")

    def cells(name: str) -> pd.Series:
        return table[name].rename(spelt.get(name, name))

    for name in required:
        _refuse(cells(name), table[name] == "", "is empty")
    for name in ("user_id", "card_id", "note_id", "deck"):  # An é can be one code point or two.
        table[name] = table[name].astype("string").str.normalize("NFC")
    for name in ("user_id", "card_id", "note_id"):  # A column with a gap is saved as 1.0, 2.0...
        table[name] = table[name].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    if len(table) > MAX_CARDS:
        check_counts(cards=table.groupby("user_id")["card_id"].nunique().max())
    pointed = cells("duration_ms")[table["duration_ms"].str.contains(".", regex=False)]
    if pointed.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all():
        _refuse(pointed, pointed != "", "could hold a thousands point; write whole milliseconds")

    if "rating" in raw:
        rating = _numbers(cells("rating"))
        wrong = rating.notna() & ~rating.isin(range(0 if is_fsrs else AGAIN, EASY + 1))
        _refuse(cells("rating"), wrong, "is not 1, 2, 3, 4 or empty")
    else:
        rating = table["response"].str.lower().map(_RESPONSES).astype(float)
        _refuse(
            table["response"], rating.isna() & (table["response"] != ""), "is not true or false"
        )
    if is_fsrs and not table["reviewed_at"].str.contains(":").all():
        milliseconds = _epoch_milliseconds(cells("reviewed_at"))
    else:
        milliseconds = _times(cells("reviewed_at")).dt.as_unit("ms").astype("int64")
    state = _numbers(table["review_state"]) if is_fsrs else np.nan
    amounts = {name: _numbers(cells(name)).fillna(0) for name in _AMOUNTS}
    wrong = ~amounts["hint"].isin(range(MOST_HINT_SYLLABLES + 1))
    _refuse(table["hint"], wrong, "is not 0, 1, 2 or empty")
    table = table.assign(rating=rating, ms=milliseconds, review_state=state, **amounts)
    return table[table["rating"] != 0]  # In an FSRS log, such a row is a reschedule.


def _epoch_milliseconds(column: pd.Series) -> pd.Series:
    rounded = column.str.fullmatch(r"\d([.,]\d{1,11})?[eE]\+?\d+")
    _refuse(column, rounded, "was rounded by a spreadsheet; use the original file")
    numbers = _numbers(column)
    _refuse(column, ~numbers.between(1e11, 1e13), "is not a time in milliseconds since 1970")
    return numbers.astype("int64")


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.mask(column == ""), errors="coerce").astype(float)
    _refuse(column, (column != "") & ~np.isfinite(numbers), "is not a plain number")
    return numbers


def _times(column: pd.Series) -> pd.Series:
    """A time with no zone is UTC. Day and month must be told apart by the file itself."""
    _refuse(
        column, column.str.fullmatch(r"[\d.,]*\d{5}[\d.,]*"), "is a number, not a date and time"
    )
    # pandas would fill in a missing year or day from today's.
    _refuse(column, ~column.str.contains(r"\d{4}|\d[./-]\w+[./-]\d"), "is not a date and time")
    times = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    spelt = column[times.isna()]
    if spelt.empty:
        return times
    # pandas would read GMT+2 as POSIX does, two hours behind.
    spelt = spelt.str.replace(r"(?i)(GMT|UTC)(?=[+-]\d)", "", regex=True)
    parts = spelt.str.extract(r"^(\d\d?)[./-](\d\d?)[./-]").astype(float)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if day_first == month_first:
        unclear = parts[0].notna() & (parts[0] != parts[1])
        _refuse(spelt, unclear, "could be day or month first; write dates as YYYY-MM-DD")
    read = pd.to_datetime(spelt, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    _refuse(spelt, read.isna(), "is not a date and time")
    return pd.concat([times.dropna().dt.as_unit("ms"), read.dt.as_unit("ms")])


def _refuse(column: pd.Series, wrong: pd.Series, problem: str) -> None:
    if wrong.any():
        row = int(column.index[wrong.to_numpy(bool)][0])
        value = f" {column[row][:40]!r}" if column[row] else ""
        raise ValueError(f"row {row + 1}: {column.name}{value} {problem}")


def _history(rows: pd.DataFrame) -> History:
    names = rows["card_id"]
    numbered = names.str.fullmatch(r"0|[1-9]\d{0,17}").all()
    ids = names.astype("int64").to_numpy() if numbered else pd.factorize(names)[0]
    first = ~names.duplicated().to_numpy()
    met = rows[first]
    notes = pd.factorize(met["note_id"].mask(met["note_id"] == "", " " + met["card_id"]))[0]
    sides = (met[side].str[:MAX_SIDE_LENGTH].str.rstrip() for side in _SIDES)
    columns = ids[first], notes, pd.factorize(met["deck"])[0], *sides
    cards = Cards.from_records(
        CardRecord(card, note, deck, 0, 0, front, back, 0)
        for card, note, deck, front, back in zip(*columns, strict=True)
    )
    milliseconds, duration = rows["ms"].to_numpy(), rows["duration_ms"].to_numpy()
    # FSRS's first state is New (0) or, in tools that lack it, Learning (1). A log without states
    # is taken to hold every card from its start.
    state = rows["review_state"]
    begun_before = (state > (0 if (state == 0).any() else 1)).to_numpy()
    reset = ((state == 0) & (state.groupby(ids).shift() > 0)).to_numpy()
    reviews = Reviews(
        ids=milliseconds,
        card=cards.rows(ids),
        time=milliseconds / 1000,
        rating=rows["rating"].fillna(0).to_numpy(np.int64),
        seconds=np.where(duration > 0, duration / 1000, np.nan),
        # A card that was shown before its first test is not unseen.
        learning=(first & ~begun_before) | reset,
        after_reset=reset,
        hint=rows["hint"].to_numpy(np.int8),
    )
    graded, feedback = reviews.rating > 0, rows["feedback_ms"].to_numpy() / 1000
    origin = float(usual_night(reviews.time))
    return History(cards, reviews[graded], origin, feedback[graded] if feedback.any() else None)
