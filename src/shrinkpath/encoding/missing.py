"""What counts as a missing value."""

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n", "missing"}
    | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
"""How people and programs write "no value", in lower case. "None" is often a real level."""
