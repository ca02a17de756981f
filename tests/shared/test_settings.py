import pytest

from karl_shared.errors import KarlError
from karl_shared.settings import NewCardSettings, PolicySettings, Settings


def test_settings_survive_saving_even_with_a_byte_order_mark():
    chosen = Settings(PolicySettings("threshold", threshold=0.8), NewCardSettings(None, (4, 5)))
    assert Settings.from_json(chosen.to_json().encode("utf-8-sig")) == chosen


def test_what_is_left_out_takes_its_default():
    assert Settings.from_json(b'{"policy": {"delta_days": 1}}') == Settings(
        PolicySettings(delta_days=1)
    )


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (b"{", "line 1"),
        (b"[]", "mapping"),
        (b'{"format": 3}', "newer version"),
        (b'{"model": "fsrs"}', "karl, karl-paper, mofacts"),
        (b'{"hints": 2}', "hints"),
        (b'{"polcy": {}}', "polcy"),
        (b'{"policy": {"name": "best"}}', "gain, delta, efficiency, threshold"),
        (b'{"policy": {"delta_days": NaN}}', "delta_days"),
        (b'{"exams": [{"deck_id": 1, "date": "May", "minutes": 5}]}', "May"),
        (b'{"exams": [{"deck_id": 1, "date": "2030-05-17", "minutes": 0}]}', "minutes"),
        (b'{"new_cards": {"window_days": 0}}', "window_days"),
        (b'{"new_cards": {"fixed_decks": ["Spanish"]}}', "fixed_decks"),
    ],
)
def test_wrong_settings_name_their_fault(stored, cause):
    with pytest.raises(KarlError, match=cause):
        Settings.from_json(stored)
