"use strict";

const FEWEST_IN_BIN = 10;

const day = (seconds, parts = { day: "numeric", month: "short", year: "numeric" }) =>
  new Date(seconds * 1000).toLocaleDateString(undefined, parts);

function draw(data) {
  const section = (title, part, content) =>
    el("section", el("h2", title), ...(part ? content(part, data) : [pending(data)]));
  // Figures that an earlier release stored have no forecast ahead, until they are renewed.
  const compared = data.comparison?.karl && !data.comparison.karl_ahead ? null : data.comparison;
  return [
    el("header", el("h1", "Dashboard"), progress(data, data.known)),
    !data.problem &&
      el(
        "div.grid",
        section("Cards known", data.known, known),
        section("Weakest topics", data.topics, topics),
        section("KAR³L against FSRS", compared, comparison),
        section("Do the predictions come true?", compared, calibration),
      ),
  ];
}

function known(points) {
  if (!points.length) {
    return [note("Nothing yet. This fills in as you study.")];
  }
  const [first, last] = [points[0], points.at(-1)];
  const days = (last.at - first.at) / 86400;
  const month = { month: "short", ...(days > 300 ? { year: "numeric" } : { day: "numeric" }) };
  const format = (at) => (at === last.at ? "now" : day(at, month));
  const steps = Math.max(1, Math.min(3, Math.floor(days)));
  const afterBuildTicks = (axis) => {
    const value = (step) => first.at + ((last.at - first.at) * step) / steps;
    axis.ticks = Array.from({ length: steps + 1 }, (_, step) => ({ value: value(step) }));
  };
  const of = (part) => points.map((point) => [point.at, point[part]]);
  const area = { fill: { target: "origin", above: colour("ours-faint") } };
  return [
    el(
      "div.figures",
      figure(number(last.known), "you would recall now"),
      figure(number(last.studied), "studied"),
    ),
    chart(
      `Cards known from ${day(first.at)} until now.`,
      [
        line("Known", of("known"), "ours", area),
        line("Studied", of("studied"), "muted", { borderDash: [5, 4] }),
      ],
      { min: first.at, max: last.at, format, afterBuildTicks },
      { min: 0, format: number, ticks: { precision: 0 } },
    ),
    note("Each studied card counts by its predicted recall, in your usual form."),
  ];
}

function topics(found) {
  if (!found.length) {
    return [note("Topics appear once you have studied a few related cards that have text.")];
  }
  return [el("ul.rows", ...found.map(topic))];
}

function topic({ deck, words, example, cards, studied, recall, today }, place, all) {
  const [due, fresh, held] = today ?? [0, 0, 0];
  const repeated = all.slice(0, place).some((other) => `${other.words}` === `${words}`);
  const name = [...words, ...(repeated || !words.length ? [`“${example}”`] : [])].join(" · ");
  const study = button("Study", `study:${place}`, `Study ${name}`);
  study.disabled = !(due + fresh);
  const waiting = [due && `${number(due)} due`, fresh && `${number(fresh)} new`].filter(Boolean);
  const state = waiting.join(", ") || (held ? "daily limit reached" : "none due");
  const level = el("div.level", predicted(recall));
  level.title = `Mean predicted recall of the ${counted(studied, "card")} that you have studied`;
  const title = cardText(name, "div.text.name");
  title.append(el("span.note", deck && ` in ${deck}`));
  title.title = `${title.textContent}\nFor example: ${example}`;
  return el(
    "li",
    level,
    el("div.side", title, el("div.note", `${counted(cards, "card")} · ${state}`)),
    study,
    button("Browse", `browse:${place}`, `Browse ${name}`),
  );
}

function tooFew({ reviews }, data) {
  const need =
    reviews < data.fewest_scored
      ? `This needs ${data.fewest_scored} reviews of cards seen on an earlier day. ` +
        `So far you have ${number(reviews)} that count.`
      : "This needs more of both passes and failures among your latest reviews.";
  return [note(need)];
}

function verdict({ karl_ahead: karl, fsrs, margin_ahead: margin }) {
  const gap = fsrs.log_loss - karl.log_loss;
  if (Math.abs(gap) <= margin) {
    return [
      "Too close to call",
      `${gap > 0 ? "KAR³L" : "FSRS"} leads, but by no more than chance could explain.`,
    ];
  }
  const [winner, loser] = gap > 0 ? ["KAR³L", "FSRS"] : ["FSRS", "KAR³L"];
  const share = (100 * Math.abs(gap)) / Math.max(karl.log_loss, fsrs.log_loss);
  return [
    `${winner} forecasts you better`,
    `Its error is ${share.toFixed(1)}% lower than ${loser}'s, more than chance would explain.`,
  ];
}

function comparison(found, data) {
  const { karl_ahead: karl, fsrs } = found;
  if (!karl) {
    return tooFew(found, data);
  }
  const row = (label, part, format) => {
    const [ours, theirs] = [format(karl[part]), format(fsrs[part])];
    const cell = (text, best) => el(best && ours !== theirs ? "td.best" : "td", text);
    const leads = karl[part] < fsrs[part];
    return el("tr", el("th", label), cell(ours, leads), cell(theirs, !leads));
  };
  const [headline, detail] = verdict(found);
  return [
    el("div.figures", figure(headline, detail)),
    el(
      "table",
      el("tr", el("th.note", "Lower is better"), el("th", "KAR³L"), el("th", "FSRS")),
      row("Forecast error (log loss)", "log_loss", (loss) => loss.toFixed(3)),
      row("Calibration error", "calibration_error", (error) => `${(100 * error).toFixed(1)}%`),
    ),
    note(
      `Both forecast ${counted(found.reviews, "review")} since ${day(found.since)}, ` +
        "each as of the card's last answer on an earlier day. " +
        "FSRS was optimised for you; KAR³L went without its fine-tuning. " +
        `Asked just before each review, KAR³L's error is ${found.karl.log_loss.toFixed(3)}.`,
    ),
  ];
}

function calibration(found, data) {
  if (!found.karl) {
    return tooFew(found, data);
  }
  const [ours, theirs] = [found.karl_ahead, found.fsrs].map((score) =>
    score.calibration.filter(([, , reviews]) => reviews >= FEWEST_IN_BIN),
  );
  const min = Math.floor(10 * Math.min(0.7, ...[...ours, ...theirs].flat())) / 10;
  const axis = (name) => ({ name, min, max: 1, format: percent });
  const dots = (bins, pointStyle) => ({ bins, pointStyle, pointRadius: 4 });
  const label = ({ dataset, dataIndex }) => {
    const [said, passed, reviews] = dataset.bins[dataIndex];
    return `${dataset.label} said ${percent(said)}: ${percent(passed)} of ${number(reviews)} passed`;
  };
  const perfect = [min, 1].map((chance) => [chance, chance]);
  return [
    chart(
      ours.map(([said, passed]) => `Predicted ${percent(said)}, passed ${percent(passed)}.`).join(" "),
      [
        line("KAR³L", ours, "ours", dots(ours, "circle")),
        line("FSRS", theirs, "theirs", dots(theirs, "rect")),
        line("Perfect", perfect, "muted", { borderDash: [5, 4], borderWidth: 1 }),
      ],
      axis("Predicted recall"),
      axis("You passed"),
      { callbacks: { title: () => "", label }, filter: (point) => point.dataset.bins },
    ),
    note("Above the dashed line, you did better than forecast."),
  ];
}
