from hypothesis import given
from hypothesis import strategies as st

from karl_shared.anki_data.decks import LEARNING, NEW, REVIEW
from karl_shared.api.messages import Ranking
from karl_shared.scheduling.candidates import Candidate, Candidates
from karl_shared.scheduling.ordering import Pick, Ranked, kept_in_place, order_new, whole_queue
from karl_shared.scheduling.progress import Progress


def ranking(best_first, textless=()):
    scores = [-float(place) for place in range(len(best_first))]
    return Ranking(list(best_first), [0.5] * len(scores), scores, list(textless))


def cards(ids, queue, *, per_note=1, deck=1):
    return [Candidate(card, card // per_note, deck, queue, card) for card in ids]


def order(candidates, *ranked):
    return [pick.card_id for pick in whole_queue(candidates, ranking(*ranked), "delta")]


def test_every_tenth_due_pick_is_the_longest_overdue():
    due = Candidates(due=cards(range(25), REVIEW))
    queue = whole_queue(due, ranking(range(24, -1, -1)), "delta")

    assert [pick.card_id for pick in queue[:11]] == [24, 23, 22, 21, 20, 19, 18, 17, 16, 0, 15]
    assert queue[19] == Pick(1, "due", "overdue", 0.5, -23.0)
    assert sorted(pick.card_id for pick in queue) == list(range(25))


def test_the_queue_lists_every_kind_and_unranked_cards_too():
    found = Candidates(cards([9], LEARNING), cards([1, 2], REVIEW), cards([3, 4], NEW))
    queue = whole_queue(found, ranking([4, 2, 3, 9]), "delta")
    assert [(pick.card_id, pick.kind, pick.policy) for pick in queue] == [
        (9, "due", "anki"),
        (2, "due", "delta"),
        (1, "due", "overdue"),
        (4, "new", "delta"),
        (3, "new", "delta"),
    ]


def test_siblings_keep_their_order():
    window = Candidates(new=cards(range(4), NEW, per_note=2))
    assert order(window, [3, 1, 2, 0]) == [2, 3, 0, 1]


def test_textless_cards_keep_their_place():
    assert order(Candidates(new=cards(range(5), NEW)), [4, 3, 2, 1, 0], [1]) == [4, 1, 3, 2, 0]


def test_a_deck_that_is_switched_off_keeps_its_places():
    window = cards([0, 1], NEW, deck=7) + cards([2, 3], NEW)
    assert order(Candidates(new=window, fixed_decks={7}), [3, 2, 1, 0]) == [0, 1, 3, 2]


@given(
    best_first=st.permutations(range(60)) | st.just(range(59, -1, -1)),
    textless=st.sets(st.integers(0, 59), max_size=20),
    per_day=st.integers(1, 8),
    days=st.integers(1, 4),
    per_note=st.integers(1, 3),
)
def test_over_many_days_no_card_strays_beyond_its_window(
    best_first, textless, per_day, days, per_note
):
    textless = {card for card in range(60) if card // per_note * per_note in textless}
    ranked = Ranked(ranking(best_first, textless), "delta")
    waiting, waits, shown = cards(range(60), NEW, per_note=per_note), Progress(), []

    def pace(first, second):
        return per_day

    while waiting:
        window = waiting[: days * per_day - len(shown) % per_day]
        kept = kept_in_place(window, ranked, ())
        late = waits.late_notes(window, kept, pace, days)
        pick = next(order_new(window, ranked, kept, overtaken=waits.overtaken, late_notes=late))
        index = [card.id for card in window].index(pick.card_id)
        waits = waits.after_new(window[index], window[:index], kept, pace)
        shown.append(waiting.pop(index).id)

    for place, card in enumerate(shown):
        assert abs(place - card) < days * per_day
        assert card not in textless or place == card
        assert card % per_note == 0 or shown.index(card - 1) < place
