"""Levels that differ only in case or spacing."""

from collections import Counter, defaultdict

import polars as pl

from shrinkpath.encoding import cells
from shrinkpath.encoding.categorical import MOST_LEVELS
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.names import loosely, tidy


def note_spellings(usual: dict[str, dict[str, str]]) -> list[str]:
    """From the usual spelling of each level of each column."""
    merged = []
    for name, spellings in usual.items():
        groups = defaultdict(list)
        for level, spelling in spellings.items():
            groups[spelling].append(level)
        merged += [f"{listed(group)} in {name!r}" for group in groups.values() if len(group) > 1]
    if not merged:
        return []
    examples = "; ".join(merged[:3]) + (f"; and {len(merged) - 3} more" if merged[3:] else "")
    return [f"Took as one level: {examples}. --categorical keeps them apart."]


def merge_spellings(
    text: pl.Series, repeats: pl.Series | float = 1.0
) -> tuple[pl.Series, dict[str, str]]:
    """Spell levels that differ only in case or spacing like the commonest of them.

    Each cell counts `repeats` times. Also returns the new spelling of each level.
    """
    filled = cells.without_missing(text)
    counts = pl.DataFrame({"level": filled, "count": repeats}).drop_nulls().group_by("level").sum()
    if counts.height > 2 * MOST_LEVELS:  # too many for a factor in any case
        return text, {}
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for level, count in sorted(counts.rows()):
        groups[loosely(level)][level] = count
    if len(groups) == 1 < counts.height:  # case is all that varies, as in AA, Aa and aa
        return text, {}
    usual = {level: tidy(same.most_common()[0][0]) for same in groups.values() for level in same}
    return filled.replace(usual).rename(text.name), usual
