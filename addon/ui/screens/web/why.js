"use strict";

function draw(data) {
  const heading = el("header", el("h1", "Why this card?"), button("✕", "hide", "Close"));
  if (data.state === "question") {
    return [heading, note("This fills in once you show the answer, so that it gives nothing away.")];
  }
  if (data.state === "waiting") {
    return [heading];
  }
  const { why } = data;
  const reason = el("p", data.reason);
  if (!why) {
    return [heading, reason, el("p.problem", data.problem)];
  }
  const horizon = why.days.at(-1);
  const span = horizon < 1 ? counted(horizon * 24, "hour") : counted(horizon, "day");
  const when = data.exam ? "at your exam" : `in ${span}`;
  const points = Math.abs(100 * why.gain).toFixed(Math.abs(why.gain) < 0.0995 ? 1 : 0);
  const sign = Number(points) === 0 ? "" : why.gain < 0 ? "−" : "+";
  return [
    heading,
    reason,
    el(
      "div.figures",
      figure(predicted(why.recall), why.unseen ? "chance at first sight" : "predicted recall"),
      figure(`${sign}${points} points`, `of recall ${when}, by studying it now`),
    ),
    curves(why, when),
    why.unseen && note("A card that you have never studied counts as not known."),
    el("h2", "Similar cards, and how you did"),
    similar(why),
  ];
}

function curves(why, when) {
  const along = (curve) => why.days.map((day, place) => [day, curve[place]]);
  const [better, worse] = [why.with_review.at(-1), why.without_review.at(-1)];
  const lowest = Math.min(...why.with_review, ...why.without_review);
  const fill = { target: 1, above: colour("ours-faint"), below: "transparent" };
  return chart(
    `Recall ${when}: ${percent(better)} with this review, ${percent(worse)} without.`,
    [
      line("With this review", along(why.with_review), "ours", { fill }),
      line("Without", along(why.without_review), "muted", { borderDash: [5, 4] }),
    ],
    { min: 0, max: why.days.at(-1), format: (day) => (day ? `${+day.toFixed(1)} d` : "now") },
    { min: Math.min(Math.floor(lowest * 5) / 5, 0.6), max: 1, format: percent },
  );
}

function similar(why) {
  if (!why.has_text) {
    return note("This card has no text, so only its own reviews and its deck inform the figures.");
  }
  if (!why.similar.length) {
    return note("You have not studied any card like it yet.");
  }
  // Fronts only: these cards may still come up today.
  const rows = why.similar.map((card) => el("li", cardText(card.front), record(card.passes)));
  return el("ul.rows", ...rows);
}
