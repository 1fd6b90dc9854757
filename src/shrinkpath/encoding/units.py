"""The units, currencies and footnote flags that are written beside numbers."""

import polars as pl

# Only a known currency counts before a number: "USD 12" is an amount, but "SKU 12" is a name.
_CURRENCY_CODES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|BTC|CAD|CHF|CLP|CNY|COP|CZK|DKK|DZD|EGP|ETB|EUR|GBP|GHS|HKD|HRK|"
    "HUF|IDR|ILS|INR|IQD|IRR|ISK|JOD|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NPR|NZD|OMR|PEN|"
    "PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TND|TRY|TWD|TZS|UAH|UGX|USD|UYU|VND|XAF|XOF|"
    "ZAR"
)
_CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|{_CURRENCY_CODES}|(?:Rs|Rp|[Kk]r|Fr)\.?"
_DIGITS = r"[+-]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?[.,]?(?:[eE][+-]?\d+)?"
_UNIT = (
    r'[%‰"]|/?[\p{L}\p{Sc}°][\p{L}\p{Sc}°/.·²³]{0,15}'
    r"(?:\^-?\d|(?:m|s|ft)-?[123]|/\d+ ?\p{L}+)?(?: \p{L}{1,8}\.?)?|m[23]|ft[23]"
)
_QUANTITY = rf"^([+-]?)({_CURRENCY})?\s*({_DIGITS})\s*({_UNIT})?$"
# Eurostat's letters, which come in alphabetical order, and the usual footnote signs.
_FLAG = r"(\d)(?: +b?c?d?e?f?n?p?r?s?u?|\s*[*†‡]+|\s*\(\p{L}\)|\s*\[\p{L}\])$"

SIGN = r"^(\p{Sc}|%)$"
MONEY = rf"^({_CURRENCY})$"


def split_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each trimmed cell without its unit, and that unit or "". A percentage becomes a fraction."""
    units = pl.repeat("", len(cells), dtype=pl.String, eager=True)
    rows = (cells.str.contains(r"[^\d.,+\-eE]|[.,\d]-$") & cells.str.contains(r"\d")).arg_true()
    if rows.is_empty():
        return cells, units
    signed = (
        cells.gather(rows)
        .str.replace_all("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # how accountants write a negative number
    )
    sign, before, digits, after = signed.str.extract_groups(_QUANTITY).struct.unnest()
    unit = before.fill_null("") + after.fill_null("")
    bare = (sign + digits).fill_null(signed)
    bare = (bare + "e-2").zip_with(unit == "%", bare)
    return cells.clone().scatter(rows, bare), units.scatter(rows, unit)


def singular(units: pl.Series) -> pl.Series:
    """For comparing units: "1 year" and "2 years" have the same."""
    return units.str.replace(r"(\p{L}\p{L})s$", "$1")


def without_flags(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_FLAG, "$1")
