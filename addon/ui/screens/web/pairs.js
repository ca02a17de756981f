"use strict";

function draw(data) {
  return [
    el("header", el("h1", "Look-alikes you keep failing"), progress(data, data.pairs)),
    !data.problem && (data.pairs ? list(data.pairs) : pending(data)),
  ];
}

function list(pairs) {
  if (!pairs.length) {
    return note("None. No two similar cards have both been failed lately, three times in all.");
  }
  const side = (card) =>
    el("div.side", cardText(card.front), cardText(card.back, "div.text.note"), record(card.passes));
  const row = ([a, b]) =>
    el("li", side(a), side(b), button("Browse", `${a.id},${b.id}`, `Browse ${a.front}`));
  return el(
    "div",
    note(
      "You may be mixing these up. Rewording one, or adding a hint that tells them apart, " +
        "often helps. The marks are your latest days with each card, oldest first.",
    ),
    el("section", el("ul.rows", ...pairs.map(row))),
  );
}
