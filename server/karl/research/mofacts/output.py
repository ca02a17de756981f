"""The figures of `analyse` as sentences, tables and the plot of Figure 2."""

from typing import Any

from karl.research.report import Plot, Table

_SIDES = ("deployed", "fitted")
_NAMES = {
    "student_performance": "Recent performance of the student",
    "answer_performance": "Recent performance on the answer",
    "item_recency": "Recency of the item",
    "answer_recency": "Recency of the answer",
    "practice_difficulty": "Practice difficulty of passes",
    "failures": "Count of failures",
    "hints": "Hint intercepts",
    "no_hint": "Intercept, no hint",
    "one_syllable": "Intercept, one syllable",
    "two_syllables": "Intercept, two syllables",
}
_SECONDS = {
    "sure_pass": "A sure pass (B3)",
    "per_odds": "Added for each unit of the odds of failing (B4)",
    "failure": "A failure",
}
_GOODNESS = {"mcfadden_r2": ("McFadden R²", ".4f"), "log_likelihood": ("Log-likelihood", ",.1f")}


def remarks(found: dict[str, Any]) -> list[str]:
    deployed, fitted = (found[side] for side in _SIDES)
    lines = [
        f"Learners: {found['learners']:,}. Reviews: {found['reviews']:,}. Fits are in-sample.",
        f"Practice is most efficient at a recall of {fitted['optimum']:.2f} as fitted, "
        f"and of {deployed['optimum']:.2f} as deployed.",
    ]
    levels = fitted["utility"]["recall"]
    if fitted["optimum"] in (levels[0], levels[-1]):
        lines.append("The fitted curve has no peak, so its optimum is only the end of the range.")
    if not found["hinted_reviews"]:
        lines.append("No review had a hint, so hints keep their deployed advantage.")
    if not found["times_are_fitted"]:
        lines.append("Too few answers were timed, so the default times stand in.")
    return lines


def tables(found: dict[str, Any]) -> list[Table]:
    deployed, fitted = sides = [found[side] for side in _SIDES]

    def weight(side: dict[str, Any], name: str) -> str:
        decay = side["parameters"].get(f"{name}_decay")
        return f"{side['parameters'][name]:.3f}" + ("" if decay is None else f" ({decay:.3f})")

    weights = [
        [label, weight(deployed, name), weight(fitted, name)]
        for name, label in _NAMES.items()
        if name in fitted["parameters"]
    ]
    weights += [
        [f"Intercept, prior semester {number}", "–", f"{value:.3f}"]
        for number, value in enumerate(found["prior_semesters"], 1)
    ]
    terms = [
        [_NAMES[name], *map(format, figures.values(), ("z.4f", "z.4f", "z,.1f"))]
        for name, figures in found["terms"].items()
    ]
    seconds = [
        [label, *(f"{side['seconds'][key]:.3f}" for side in sides)]
        for key, label in _SECONDS.items()
    ]
    fits = [
        [label, *(format(side[key], form) for side in (*sides, found["lkt_reference"]))]
        for key, (label, form) in _GOODNESS.items()
    ]
    return [
        Table("Equation 1, with decays in brackets", ["Term", "Deployed", "Fitted"], weights),
        Table("Fit", ["", "Deployed", "Fitted", "LKT's reference model"], fits),
        Table(
            "Table 1: what each term adds",
            ["Term", "ΔR² as last term", "ΔR² by dominance", "Δ log-likelihood"],
            terms,
        ),
        Table("Seconds a trial", ["", "Default", "Fitted"], seconds),
    ]


def utility_plot(found: dict[str, Any]) -> Plot:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    axes.axhline(0, color="grey", linewidth=0.5)
    for side in _SIDES:
        curve, best = found[side]["utility"], found[side]["optimum"]
        label = f"{side}: optimum {best:.2f}"
        (line,) = axes.plot(curve["recall"], curve["gain_per_second"], label=label)
        axes.plot(best, max(curve["gain_per_second"]), "o", color=line.get_color())
        axes.axvline(best, linestyle=":", color=line.get_color())
    axes.set(xlim=(0, 1), xlabel="Recall at practice", ylabel="Lasting gain in log-odds a second")
    axes.legend()
    return Plot("Figure 2: the utility of practice", figure)
