"""The report's charts, as SVG in data URLs. No model text is ever drawn into one."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from uqconf.evaluation import metrics
from uqconf.evaluation.hypotheses import HypothesisResult, Instance
from uqconf.evaluation.metrics import Floats
from uqconf.reporting.findings import Decision

RIGHT, WRONG, INK, MUTED, RULE = "#2166ac", "#d1492e", "#1c2430", "#667085", "#e4e7ec"
_Place = Literal["lower right", "upper center", "upper right"]
_SERIES = (RIGHT, "#e08a00", "#1b8a6b", "#8e5bb5")


def error_against_coverage(
    values: Floats, correct: Sequence[bool], rows: int, decision: Decision, limit: float | None
) -> str:
    figure, axes = _chart("Questions answered", "Wrong among those answered", "xy")
    _, sizes, right = metrics.ties(values, correct)
    answered = np.cumsum(sizes)
    errors = 1 - np.cumsum(right) / answered
    # The first few answers swing between 0 and 100%, and would set the scale.
    shown = answered >= min(20, answered[-1])
    marker = "o" if shown.sum() <= 40 else ""
    axes.plot(answered[shown] / rows, errors[shown], color=RIGHT, marker=marker, markersize=3)
    if limit is not None:
        axes.axhline(limit, color=WRONG, linestyle="--", linewidth=1, label="certified limit")
    if decision.threshold is not None and decision.error is not None:
        axes.plot(
            decision.coverage, decision.error, "o", color=INK, markersize=8, label="threshold"
        )
    top = max(errors[shown].max(), limit or 0, decision.error or 0)
    axes.set(xlim=(0, 1.02), ylim=(0, min(1.02, 1.25 * top)))
    _legend(axes, "lower right")
    return _url(figure)


def reliability(values: Floats, correct: Sequence[bool]) -> str:
    figure, axes = _chart("Confidence", "Right", "y")
    sizes, confidence, accuracy = metrics.reliability(values, correct)
    _diagonal(axes)
    axes.plot(confidence, accuracy, color=RIGHT, linewidth=1)
    axes.scatter(confidence, accuracy, 12 + 400 * sizes / sizes.sum(), color=RIGHT, clip_on=False)
    return _url(figure)


def roc(values: Floats, correct: Sequence[bool], decision: Decision) -> str:
    figure, axes = _chart("Wrong answers let through", "Right answers let through", "xy")
    _, sizes, right = metrics.ties(values, correct)
    hits, misses = np.r_[0, np.cumsum(right)], np.r_[0, np.cumsum(sizes - right)]
    _diagonal(axes)
    axes.plot(misses / misses[-1], hits / hits[-1], color=RIGHT)
    if decision.threshold is not None:
        point = decision.wrong / misses[-1], decision.right / hits[-1]
        axes.plot(*point, "o", color=INK, markersize=8, label="threshold")
    _legend(axes, "lower right")
    return _url(figure)


def distributions(result: HypothesisResult) -> str:
    """Figure 2 of the paper: the two sets of similarities."""
    figure, axes = _chart("Jaccard similarity", "Share of pairs", "y", height=2.4)
    sides = ((result.right, RIGHT, "right", -0.022), (result.wrong, WRONG, "wrong", 0.022))
    for similarities, colour, label, shift in sides:
        if len(similarities):
            shares = np.histogram(similarities, 10, (0, 1))[0] / len(similarities)
            axes.bar(np.linspace(0.05, 0.95, 10) + shift, shares, 0.044, color=colour, label=label)
            axes.axvline(similarities.mean(), color=colour, linestyle="--", linewidth=1)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _legend(axes, "upper center", framed=True)
    return _url(figure)


def mean_differences(results: Mapping[str, HypothesisResult]) -> str:
    """Figure 3."""
    figure, axes = _chart("Pairwise statements", "Δμ", "")
    known = {name: r.delta_mu for name, r in results.items() if r.delta_mu is not None}
    colours = [colour for name, colour in zip(results, _SERIES, strict=False) if name in known]
    bars = axes.bar(list(known), list(known.values()), 0.55, color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=9, color=INK)
    axes.margins(y=0.15)
    axes.grid(False, axis="x")
    return _url(figure)


def verified_groups(results: Mapping[str, HypothesisResult]) -> str:
    """Figures 4 and 5, with a band of one standard deviation."""
    figure, axes = _chart("Groups, relative to questions", "Groups that verify, ρ", "y")
    for (name, result), colour in zip(results.items(), _SERIES, strict=False):
        groups, rho, variance = np.array(result.curve).T
        share, spread = groups / groups[-1], np.sqrt(variance)
        axes.plot(share, rho, color=colour, label=name)
        axes.fill_between(share, rho - spread, rho + spread, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    _legend(axes, "upper right")
    return _url(figure)


def generations(instance: Instance) -> str:
    """Figure 1: a t-SNE of one question's distinct generations, numbered as they first occur."""
    from sklearn.manifold import TSNE

    counts = Counter(instance.texts)
    firsts = [instance.texts.index(text) for text in counts]
    distances = 1 - instance.similarities[np.ix_(firsts, firsts)]
    tsne = TSNE(
        metric="precomputed",
        method="exact",
        init="random",
        perplexity=max(1.5, len(firsts) / 3),
        learning_rate=10.0,
        random_state=0,
    )
    points = tsne.fit_transform(distances)
    figure, axes = _chart("", "", "", height=2.6)
    colours = [RIGHT if instance.correct[i] else WRONG for i in firsts]
    sizes = [170 * count**0.7 for count in counts.values()]
    axes.scatter(points[:, 0], points[:, 1], sizes, colours, edgecolors="white")
    for number, (x, y) in enumerate(points, 1):
        axes.text(x, y, str(number), color="white", fontsize=8, ha="center", va="center_baseline")
    axes.set(xticks=[], yticks=[])
    axes.margins(0.18)
    axes.spines[:].set(visible=True, color=RULE)
    return _url(figure)


def _chart(x: str, y: str, percents: str, height: float = 3.1) -> tuple[Figure, Axes]:
    # A Figure of its own: pyplot's global state and backend belong to the caller.
    figure = Figure(figsize=(3.7, height), layout="constrained")
    axes = figure.add_subplot()
    axes.set_xlabel(x, color=MUTED, fontsize=9.5)
    axes.set_ylabel(y, color=MUTED, fontsize=9.5)
    axes.tick_params(colors=MUTED, labelsize=9, length=0)
    axes.spines[:].set_visible(False)
    axes.grid(color=RULE)
    axes.set_axisbelow(True)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in percents:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    return figure, axes


def _diagonal(axes: Axes) -> None:
    axes.plot((0, 1), (0, 1), color=MUTED, linestyle=":", linewidth=1)
    axes.set(xlim=(-0.01, 1.02), ylim=(-0.01, 1.02))


def _legend(axes: Axes, place: _Place, framed: bool = False) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=place, fontsize=9, frameon=framed, edgecolor="none", labelcolor=INK)


def _url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
