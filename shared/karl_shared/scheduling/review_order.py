"""Anki's "review sort order" as SQL, for the due cards that KAR³L must leave in that order."""

from typing import TYPE_CHECKING

from ..anki_data.decks import DeckTree, fsrs_is_on

if TYPE_CHECKING:
    from anki.collection import Collection

_RELATIVE_OVERDUENESS = 12


def review_order_sql(col: "Collection", tree: DeckTree, at: int) -> str:
    from anki.deck_config_pb2 import DeckConfig

    fsrs = fsrs_is_on(col)
    deck = f"instr(',{tree.sql_ids[1:-1]},', ',' || did || ',')"
    difficulty = "extract_fsrs_variable(data, 'd')"
    arguments = f"(data, due, ivl, {tree.day}, {col.sched.day_cutoff}, {at})"
    overdueness = f"-(1 + ({tree.day} - due + 0.001) / ivl)"
    if _RELATIVE_OVERDUENESS in DeckConfig.Config.ReviewCardOrder.values():
        recall = f"extract_fsrs_retrievability{arguments}"
    else:  # Before Anki had that order, "retrievability" stood for it.
        arguments = f"(data, due, {tree.day}, ivl, {col.sched.day_cutoff}, {at})"
        recall = ""
    if fsrs:
        overdueness = f"extract_fsrs_relative_retrievability{arguments}"
    orders = {
        0: "due",
        1: f"due, {deck}",
        2: f"{deck}, due",
        3: "ivl",
        4: "ivl desc",
        5: f"{difficulty} desc" if fsrs else "factor",
        6: difficulty if fsrs else "factor desc",
        7: recall or overdueness,
        9: "nid, ord",
        10: "nid desc, ord",
        11: f"{recall or overdueness} desc",
        _RELATIVE_OVERDUENESS: overdueness,
    }
    shuffled = "fnvhash(id, mod)"
    return f"{orders.get(tree.preset.get('reviewOrder', 0), shuffled)}, {shuffled}"
