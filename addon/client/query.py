"""One request for rankings: what is read from the collection for it, and what its reply means."""

from dataclasses import dataclass, replace

from anki.collection import Collection

from ..karl_shared.anki_data.decks import DeckTree, read_tree
from ..karl_shared.api.messages import ExamCards, RankReply, RankRequest
from ..karl_shared.scheduling.candidates import Candidates, read_candidates
from ..karl_shared.scheduling.ordering import Ranked
from ..karl_shared.settings import PolicySettings, Settings
from ..reviewing.exams import exam_cards
from ..reviewing.rankings import PrefetchedRankings, Snapshot, last_two_answers
from .shortlist import Shortlist, is_backlog

_TEST_POLICY = PolicySettings("delta", delta_days=1)  # As in the paper's user study.


@dataclass(frozen=True)
class RankingSpec:
    """What the next forecast should be about."""

    settings: Settings
    showing: int | None = None
    timed: bool = False  # For a study of limited time.
    topic: frozenset[int] | None = None  # The notes to keep to.
    test_cards: tuple[int, ...] = ()  # If any, just these are ranked, for test mode.

    def is_met_by(self, other: "RankingSpec") -> bool:
        """Whether a forecast for the other can serve until a newer one comes."""
        return replace(self, showing=other.showing, timed=other.timed) == other


@dataclass(frozen=True)
class RankingQuery:
    wish: RankingSpec
    snapshot: Snapshot
    exams: list[ExamCards]
    shortlist: Shortlist | None  # The one that it keeps to.
    backlog: DeckTree | None  # Where it is about so many cards that a shortlist should follow.

    @classmethod
    def read(
        cls, col: Collection, wish: RankingSpec, shortlist: Shortlist | None, now: float
    ) -> "RankingQuery":
        """The shortlist serves only while a card is on screen: a preview counts every card."""
        deck_id, day = col.decks.get_current_id(), col.sched.today
        last_answer, _ = last_two_answers(col, now)
        if cards := wish.test_cards:
            asked = Snapshot(deck_id, day, last_answer, wish.showing, Candidates(), False, cards)
            return cls(wish, asked, [], None, None)
        if not (wish.showing and shortlist and shortlist.about == _about(wish, deck_id, day)):
            shortlist = None
        candidates = read_candidates(
            col,
            deck_id,
            at=now,
            settings=wish.settings.new_cards,
            off_decks=wish.settings.off_decks,
            early=wish.timed and not wish.topic,
            notes=wish.topic,
            shortlist=shortlist.card_ids if shortlist else None,
        )
        backlog = read_tree(col, deck_id, day) if not shortlist and is_backlog(candidates) else None
        showing = None if backlog else wish.showing  # It would have all of them scored thrice.
        snapshot = Snapshot(deck_id, day, last_answer, showing, candidates, wish.timed)
        exams = exam_cards(col, wish.settings.exams, candidates, now)
        return cls(wish, snapshot, exams, shortlist, backlog)

    def request(self, now: float) -> RankRequest:
        asked = self.snapshot
        card_ids = list(asked.test_cards) or asked.candidates.card_ids
        return RankRequest(now, card_ids, self._policy, asked.showing, self.exams, asked.timed)

    def forecast(self, reply: RankReply) -> PrefetchedRankings | None:
        now, passed, failed = (
            Ranked(ranking, self._policy.name) if ranking else None
            for ranking in (reply.now, reply.after_pass, reply.after_failure)
        )
        model = reply.status.model
        return PrefetchedRankings(self.snapshot, now, passed, failed, model) if now else None

    def new_shortlist(self, forecast: PrefetchedRankings, now: float) -> Shortlist | None:
        about = _about(self.wish, self.snapshot.deck_id, self.snapshot.day)
        return Shortlist.of(forecast, self.backlog, about, now) if self.backlog else None

    @property
    def _policy(self) -> PolicySettings:
        if self.wish.test_cards:
            return _TEST_POLICY
        policy = self.wish.settings.policy
        if (self.wish.timed or self.exams) and policy.name != "gain":
            return PolicySettings("gain")  # The others cannot say what a card is worth.
        return policy


def _about(wish: RankingSpec, deck_id: int, day: int) -> object:
    return wish.settings, wish.topic, wish.timed, deck_id, day
