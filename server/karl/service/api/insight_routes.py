"""The routes behind the add-on's screens."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from flask import Blueprint, Response, request

from karl.service.api import decoding
from karl.service.insight import cards, topics
from karl.service.insight.replies import Answer, Dashboard
from karl.service.profiles.profile import Profile
from karl_shared.api.insight import DashboardRequest


def insight_routes(
    using: Callable[[str], AbstractContextManager[Profile]], reply: Callable[[object], Response]
) -> Blueprint:
    routes = Blueprint("insight", __name__, url_prefix="/v1/profiles/<profile_id>")

    @routes.post("/why")
    def why(profile_id: str) -> Response:
        asked = decoding.decode_why_request(request.get_data())
        with using(profile_id) as profile, profile.consulting(asked.at) as (status, learner, store):
            return reply(Answer(status, learner and cards.explain(learner, store, asked)))

    @routes.post("/recall")
    def recall(profile_id: str) -> Response:
        asked = decoding.decode_recall_request(request.get_data())
        with using(profile_id) as profile, profile.consulting(asked.at) as (status, learner, _):
            return reply(Answer(status, learner and cards.recalls(learner, asked)))

    @routes.post("/similar")
    def similar(profile_id: str) -> Response:
        asked = decoding.decode_similar_request(request.get_data())
        with using(profile_id) as profile, profile.consulting() as (status, learner, _):
            if not learner:
                return reply(Answer(status))
            table, vectors = learner.cards, learner.default.vectors  # Neither ever changes.
        return reply(Answer(status, cards.similar(table, vectors, asked.card_id)))

    @routes.post("/dashboard")
    def dashboard(profile_id: str) -> Response:
        asked = decoding.decode_dashboard_request(request.get_data())
        with using(profile_id) as profile:
            return reply(_dashboard(profile, asked))

    return routes


def _dashboard(profile: Profile, asked: DashboardRequest) -> Answer[Dashboard]:
    """It takes the profile's lock twice, briefly, and does the rest without."""
    with profile.consulting(asked.at) as (status, learner, store):
        if not learner:
            return Answer(status)
        table, (reviews, _) = learner.cards, store.review_counts()
        at = learner.not_before_last_review(asked.at) + 0.001
        basis = f"{reviews} {learner.not_before_last_review(0)} {len(table)} {profile.built}"
    figures, working = profile.renewal.figures(
        basis, max(reviews, len(table)), at, refresh=asked.refresh
    )
    weakest, pairs = None, None
    if figures.clusters is not None:
        weakest = topics.weakest(figures.clusters, table, asked.suspended)
    if figures.pairs is not None:
        with profile.consulting() as (_, _, store):
            held = cards.summaries(table, store, [card for pair in figures.pairs for card in pair])
        pairs = [(held[a], held[b]) for a, b in figures.pairs if a in held and b in held]
    found = Dashboard(working, figures.failure, figures.known, weakest, pairs, figures.comparison)
    return Answer(status, found)
