"""The inputs in order of importance, and then the effect of each."""

from functools import partial
from typing import Any

import numpy as np

from shrinkpath.encoding.messages import counted, listed
from shrinkpath.estimators.effects import Effect
from shrinkpath.linalg.arrays import Vector
from shrinkpath.report import columns
from shrinkpath.report.blocks import Block, Card, Figure, Folded, Grid, Heading, Link, note, table
from shrinkpath.report.blocks import bars as as_bars
from shrinkpath.report.effects import plot_effect
from shrinkpath.report.sections import cards
from shrinkpath.report.sections.subject import MOST_RESPONSES, Subject

_RANKED, _OPEN_CARDS, _MOST_CARDS = 10, 6, 150
_OPEN_PAIRS, _MOST_PAIRS = 2, 6
_FEWEST_ROWS = 5
_TIMES = "\N{MULTIPLICATION SIGN}"
_ASSOCIATION = (
    "These are patterns in the data, with the other inputs held fixed. They do not show what "
    "causes what, and inputs that move together share their credit."
)


def blocks(subject: Subject) -> list[Block]:
    effects, model = subject.effects, subject.model
    if not model.n_inputs_used:
        return ["Nothing: the model uses no input."]
    found: list[Block] = []
    spectrum = columns.is_spectrum(model)
    if len(effects.outputs) > 1 and effects.classes:
        sizes = np.sqrt(effects.variances.mean(axis=1))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        names = [effects.encoding.inputs[j] for j in order]
        found.append(
            "The inputs, by how much each typically moves the odds of a class against a middling "
            "class."
        )
        found += _rank_table(subject, names, sizes[order], [])
    for output, name in enumerate(effects.outputs[:MOST_RESPONSES]):
        if spectrum:
            found += _of_spectrum(subject, output)
        elif len(effects.outputs) == 1:
            found += _of_inputs(subject, output, plots=True)
        else:
            leads = output == 0 and not effects.classes
            own = _of_inputs(subject, output, plots=leads)
            title = f"What drives {effects.plain(name)}"
            found += [Heading(title), *own] if leads else [Folded(title, own)]
    if len(effects.outputs) > MOST_RESPONSES:
        found.append(note("The model's importance() and effect() cover the others too."))
    unused = np.array(effects.encoding.inputs)[~effects.variances.any(axis=1)].tolist()
    if unused:
        summary = f"The {counted(len(unused), 'input')} that it does not use"
        found.append(Folded(summary, [f"{listed(unused, 5000)}."]))
    return [*found, note(_ASSOCIATION)]


def _ranking(subject: Subject, output: int) -> tuple[list[str], Vector]:
    """By importance, less that of levels so rare that one odd row could put their input first."""
    effects = subject.effects
    sizes = np.sqrt(effects.variances[:, output])
    used, paired = np.flatnonzero(sizes), {name for pair in effects.pairs for name in pair}
    for j, factor in effects.encoding.factors.items():
        rare = factor.shares * subject.model.n_samples_ < _FEWEST_ROWS - 0.5
        name = effects.encoding.inputs[j]
        if sizes[j] and name not in paired and 0 < factor.shares[rare].sum() < 0.01:
            values, shares = effects.effect(name).values[~rare, output], factor.shares[~rare]
            sizes[j] = np.sqrt(np.cov(values, aweights=shares, ddof=0))
    order = used[np.argsort(-sizes[used], kind="stable")]
    return [subject.effects.encoding.inputs[j] for j in order], sizes[order]


def _rank_table(
    subject: Subject, labels: list[Any], sizes: Vector, shapes: list[str]
) -> list[Block]:
    either = {ord("+"): "±", ord(_TIMES): f"{_TIMES}/\N{DIVISION SIGN}"}
    texts = [subject.change(size).translate(either) for size in sizes]
    ranked: dict[str, Any] = {"Input": labels, "Typical effect": as_bars(sizes, texts)}
    return table(ranked | ({"Shape": shapes} if shapes else {}), _RANKED, rest="importance()")


def _shapes(subject: Subject, names: list[str], output: int) -> list[str]:
    """Of straight lines, without working out their effects."""
    effects = subject.effects
    if effects.encoding.given_terms:
        return [""] * len(names)
    slopes = effects.coef[effects.encoding.layout.starts[:-1], output]
    words = dict(zip(effects.encoding.inputs, np.where(slopes > 0, "rises", "falls"), strict=True))
    words |= {effects.encoding.inputs[j]: "by level" for j in effects.encoding.factors}
    return [str(words[name]) for name in names]


def _of_inputs(subject: Subject, output: int, plots: bool) -> list[Block]:
    names, sizes = _ranking(subject, output)
    if not names:
        return ["Nothing."]
    labels: list[Any] = [*names]
    shapes, made = _shapes(subject, names, output), []
    for rank, name in enumerate(names[:_MOST_CARDS]):
        plot = plots and rank < _OPEN_CARDS
        # Against the leading input's swing, so that a slight effect gets a short bar.
        shapes[rank], body = cards.of_input(subject, name, output, plot, 3 * sizes[0])
        labels[rank] = Link(name, f"effect-{output}-{rank}")
        made.append(Card([Heading(f"{rank + 1}. {name}"), *body], labels[rank].anchor))
    found = [
        f"The inputs, by how much each typically moves {cards.target(subject, output)} up or down "
        "as it varies from row to row.",
        *_rank_table(subject, labels, sizes, shapes),
        note("Each plot and table below has its own scale. To compare inputs, use the numbers."),
        Grid(made[:_OPEN_CARDS]),
    ]
    if rest := made[_OPEN_CARDS:]:
        found.append(Folded(f"The effects of {counted(len(rest), 'more input')}", [Grid(rest)]))
    if len(names) > _MOST_CARDS:
        found.append(note("The model's effect(name) gives that of any other input."))
    return found + (_of_pairs(subject, output) if plots else [])


def _of_pairs(subject: Subject, output: int) -> list[Block]:
    strengths = {}
    for pair in subject.effects.pairs[:_MOST_CARDS]:
        try:
            strengths[pair] = _interaction(subject.effects.effect(pair), output)
        except ValueError:  # it cannot be varied by itself
            continue
    pairs = sorted(strengths, key=strengths.__getitem__, reverse=True)
    if not pairs:
        return []
    figures = [Figure(partial(plot_effect, subject.effects, pair, output)) for pair in pairs]
    found: list[Block] = [
        Heading("Inputs that act together"),
        "In these pairs, the effect of one input depends on the other. The strongest come first.",
        Grid(figures[:_OPEN_PAIRS]),
    ]
    if rest := pairs[_OPEN_PAIRS:]:
        others = [" and ".join(pair) for pair in pairs[_MOST_PAIRS:]]
        more: list[Block] = [Grid(figures[_OPEN_PAIRS:_MOST_PAIRS])]
        more += [f"Weaker still: {'; '.join(others)}."] if others else []
        found.append(Folded(counted(len(rest), "more pair"), more))
    return found


def _interaction(effect: Effect, output: int) -> float:
    """The variance that is left of a pair's effect without that of each input alone."""
    first, second = (axis.shares for axis in effect.axes)
    values = effect.values[..., output] - first @ effect.values[..., output]
    return float(first @ (values - (values @ second)[:, None]) ** 2 @ second)


def _region(inputs: list[str], values: Vector, peak: int) -> str:
    """The peak, with the stretch around it that has at least half its weight."""
    outside = np.flatnonzero(values / values[peak] < 0.5)
    first = outside[outside < peak].max(initial=-1) + 1
    last = outside[outside > peak].min(initial=len(values)) - 1
    return inputs[peak] + (f" (from {inputs[first]} to {inputs[last]})" if last > first else "")


def _of_spectrum(subject: Subject, output: int) -> list[Block]:
    effects, (names, sizes) = subject.effects, _ranking(subject, output)
    inputs, target = effects.encoding.inputs, cards.target(subject, output)
    values = np.sqrt(effects.variances[:, output])
    if not effects.encoding.given_terms:
        values = values * np.sign(effects.coef[effects.encoding.layout.starts[:-1], output])
    lead: list[Block] = [
        "The inputs form a spectrum, in which neighbours are nearly alike. Each peak stands for "
        "the region around it, and nearby peaks of opposite sign largely cancel."
    ]
    if not names:
        return [*lead[output:], f"Nothing moves {target}."]
    peaks = ", ".join(_region(inputs, values, at) for at in columns.peaks(values))
    draw = partial(columns.plot_spectrum, inputs, {"": values}, title=f"Effects on {target}")
    ranked = _rank_table(subject, names, sizes, _shapes(subject, names, output))
    return [
        *lead[output:],
        Card(
            [
                f"For {target}, the peaks named in the plot are, strongest first: {peaks}.",
                Figure(partial(draw, measure="Weight in the prediction"), ""),
            ]
        ),
        Folded(f"All {len(names):,} inputs for {target}, ranked", ranked),
    ]
