"""One request for rankings: what is read from the collection for it, and what its reply means."""

from dataclasses import dataclass, replace

from anki.collection import Collection

from ..karl_shared.anki_data.decks import DeckTree, read_tree
from ..karl_shared.api.messages import ExamCards, RankReply, RankRequest
from ..karl_shared.scheduling.candidates import Candidates
from ..karl_shared.scheduling.gathering import read_candidates
from ..karl_shared.scheduling.ordering import Ranked
from ..karl_shared.settings import PolicySettings, Settings
from ..reviewing.exams import exam_cards
from ..reviewing.rankings import PrefetchedRankings, Snapshot, last_two_answers
from .shortlist import Shortlist, is_backlog

_TEST_POLICY = PolicySettings("delta", delta_days=1)  # As in the paper's user study.


@dataclass(frozen=True)
class RankingSpec:
    """Says which cards the next rankings should cover, and under which settings."""

    settings: Settings
    showing: int | None = None
    timed: bool = False  # Whether the sitting has a time limit.
    topic: frozenset[int] | None = None  # If given, only these notes' cards are ranked.
    test_cards: tuple[int, ...] = ()  # If any, just these are ranked, for test mode.

    def is_met_by(self, other: "RankingSpec") -> bool:
        """Whether rankings that were made for `other` can serve until newer ones come."""
        return replace(self, showing=other.showing, timed=other.timed) == other


@dataclass(frozen=True)
class RankingQuery:
    spec: RankingSpec
    snapshot: Snapshot
    exams: list[ExamCards]
    shortlist: Shortlist | None  # If given, no other due cards are ranked.
    backlog: DeckTree | None  # Given when so many cards are due that a shortlist should follow.

    @classmethod
    def read(
        cls, col: Collection, spec: RankingSpec, shortlist: Shortlist | None, now: float
    ) -> "RankingQuery":
        """The shortlist serves only while a card is on screen: a preview counts every card."""
        deck_id, day = col.decks.get_current_id(), col.sched.today
        last_answer, _ = last_two_answers(col, now)
        if cards := spec.test_cards:
            snapshot = Snapshot(deck_id, day, last_answer, spec.showing, Candidates(), False, cards)
            return cls(spec, snapshot, [], None, None)
        if not (spec.showing and shortlist and shortlist.scope == _scope(spec, deck_id, day)):
            shortlist = None
        candidates = read_candidates(
            col,
            deck_id,
            at=now,
            settings=spec.settings.new_cards,
            off_decks=spec.settings.off_decks,
            early=spec.timed and not spec.topic,
            notes=spec.topic,
            shortlist=shortlist.card_ids if shortlist else None,
        )
        backlog = read_tree(col, deck_id, day) if not shortlist and is_backlog(candidates) else None
        showing = None if backlog else spec.showing  # Looking ahead would triple the work.
        snapshot = Snapshot(deck_id, day, last_answer, showing, candidates, spec.timed)
        exams = exam_cards(col, spec.settings.exams, candidates, now)
        return cls(spec, snapshot, exams, shortlist, backlog)

    def request(self, now: float) -> RankRequest:
        snapshot = self.snapshot
        card_ids = list(snapshot.test_cards) or snapshot.candidates.card_ids
        return RankRequest(
            now, card_ids, self._policy, snapshot.showing, self.exams, snapshot.timed
        )

    def rankings(self, reply: RankReply) -> PrefetchedRankings | None:
        now, passed, failed = (
            Ranked(ranking, self._policy.name) if ranking else None
            for ranking in (reply.now, reply.after_pass, reply.after_failure)
        )
        model = reply.status.model
        return PrefetchedRankings(self.snapshot, now, passed, failed, model) if now else None

    def new_shortlist(self, rankings: PrefetchedRankings, now: float) -> Shortlist | None:
        scope = _scope(self.spec, self.snapshot.deck_id, self.snapshot.day)
        return Shortlist.of(rankings, self.backlog, scope, now) if self.backlog else None

    @property
    def _policy(self) -> PolicySettings:
        if self.spec.test_cards:
            return _TEST_POLICY
        policy = self.spec.settings.policy
        if (self.spec.timed or self.exams) and policy.name != "gain":
            return PolicySettings("gain")  # Only its scores measure a card's worth.
        return policy


def _scope(spec: RankingSpec, deck_id: int, day: int) -> object:
    return spec.settings, spec.topic, spec.timed, deck_id, day
