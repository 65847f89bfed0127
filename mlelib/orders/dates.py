"""Calendar days, counted from 1970-01-01, from dates and times however they are written."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlelib.orders.cells import TEXT, as_text, cast, distinct, matches, refuse

UNREADABLE = -(10**6)
EARLIEST, LATEST = -25202, 84005  # 1901 to 2199. A date such as 9999-12-31 stands for "none".
EXCEL_EPOCH = 25569  # Excel's number for 1970-01-01.
UNIX_UNITS = {"unix": "s", "unix_ms": "ms"}
YEAR = 366

# How each month's name starts in English, Dutch, French, German, Italian, Portuguese,
# Scandinavian and Spanish.
MONTH = re.compile(
    "(j[aä]n|gen|ene)|(f[eé][bv])|(m[aä]*r(?!r))|(a[pvb]r)|(ma[yijg]|mei)|(jun|juin|giu)"
    "|(jul|juil|lug)|(aug|ao[uû]|ago)|(se[pt])|(o[cktu]t)|(nov)|(d[eéi][csz])"
)
FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|er|of|de|at|à|um|[年月日]")
# The formats of a date's three words, where M marks a month that was named.
PLAIN_FORMATS = ["%Y %m %d", "%Y M%m %d", "%d M%m %Y", "M%m %d %Y", "M%m %d %y"]
FORMATS = {
    "dmy": ["%d %m %Y", "%d %m %y", "%d M%m %y"],
    "mdy": ["%m %d %Y", "%m %d %y", "%d M%m %y"],
    "ymd": ["%y %m %d", "%y M%m %d"],
}
USUAL_FORMAT = re.compile(r"%([dmbBYy])\W+%([dmbB])\W+%([dYy])([ T,]+%[HI]:%M[^dmbBYy]*)?")
HOUR = r"[\s,_T]*[\s_T]\d\d?$|^0$"
DATE_AND_SECONDS = r"^.*?[\s_T](\d\d?:\d\d)(?::[\d.,]+)?"
CLOCK = r"^(?P<time>[\d:]+ ?(?:[AP]M)?) ?(?:(?:GMT|UTC?)?(?P<offset>[-+][\d:]+)|GMT|UTC?|Z)"
REMEDY = "Set date_format='%d/%m/%Y' if the day is first, or date_format='%m/%d/%Y' if the month."
DATE_REMEDY = (
    "Correct them, or set date_format= to a pattern such as '%d/%m/%Y %H:%M' or, for dates "
    "written as numbers, to 'excel', 'unix' or 'unix_ms'."
)


def read_days(cells: pd.Series, date_format: str | None, timezone: str | None) -> np.ndarray:
    """Return each cell's day, or UNREADABLE."""
    if date_format not in (None, "excel", *UNIX_UNITS) and "%y" not in str(date_format).lower():
        raise ValueError(
            "date_format must be a pattern with a year, such as '%d/%m/%Y', or 'excel', "
            f"'unix' or 'unix_ms', not {date_format!r}."
        )
    try:
        pd.Timestamp(0, tz=timezone)
    except (LookupError, ValueError, TypeError, OSError):
        raise ValueError(f"timezone must be like 'Europe/London', not {timezone!r}.") from None
    # A usual format only settles the order of day, month and year, so other spellings still do.
    usual = USUAL_FORMAT.fullmatch(date_format or "")
    order = "".join(usual.group(1, 2, 3)).lower().replace("b", "m") if usual else date_format
    if cells.dtype.kind != "M" and order in UNIX_UNITS:
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        cells = pd.to_datetime(numbers, unit=UNIX_UNITS[order], utc=True, errors="coerce")
    elif cells.dtype.kind != "M" and order not in (None, "excel", *FORMATS):
        texts, codes = distinct(cells)
        cells = texts.map(lambda text: _strptime(text.strip(), date_format)).take(codes)
    if (cells := cast(cells, pa.timestamp("us"))).dtype.kind == "M":
        return _days(pa.array(cells).to_pandas(date_as_object=False), timezone)
    texts = as_text(cells)
    days = _written_days(*_without_times(texts), order)
    return _move_to_zone(texts, days, timezone) if timezone else days


def are_far(days: np.ndarray, among: np.ndarray) -> np.ndarray:
    """1970-01-01 and 2099-12-31 stand for "unknown": a few days, a decade from all the rest."""
    seen = np.flatnonzero(np.bincount(days[among] - EARLIEST)) + EARLIEST
    main = max(np.split(seen, np.flatnonzero(np.diff(seen) > 10 * YEAR) + 1), key=len)
    return ((days < main[0]) | (days > main[-1])) & (2 * len(seen) < 3 * len(main))


def day_number(as_of: object, name: str = "as_of") -> int:
    """Return the day given as ``as_of``, a setting that its user knows as ``name``."""
    # pandas would guess at "01/02/2024", and take "2024-01" to mean the first of the month.
    year_first = re.match(r"\s*(\d{4}(\D\d\d?){2}|\d{8})(?!\d)", str(as_of))
    if year_first and isinstance(as_of, str | date | np.datetime64):
        with suppress(ValueError):
            return (pd.Timestamp(as_of).date() - date(1970, 1, 1)).days
    raise ValueError(
        f"{name} must be a date, or a day written year first ('2024-01-31'), not {as_of!r}."
    )


def _days(times: Any, timezone: str | None = None) -> np.ndarray:
    if (times := pd.DatetimeIndex(times)).tz:
        times = times.tz_convert(timezone or times.tz).tz_localize(None)
    days = times.to_numpy().astype("datetime64[D]").view(np.int64)
    days[(days < EARLIEST) | (days > LATEST)] = UNREADABLE
    return days


def _strptime(text: str, date_format: Any) -> str:
    """Respell a date in an unusual pattern. pandas would refuse a column with several offsets."""
    with suppress(ValueError):
        return datetime.strptime(text, date_format).isoformat()
    return ""


def _without_times(texts: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return the distinct dates, and the position of each row's."""
    # Times to the second are nearly all distinct, but few are once cut at the first colon.
    # The added midnight gives an hour and a colon to a date that has none.
    chunks = pa.table([texts], ["text"])["text"].chunks
    timed = (pc.binary_join_element_wise(chunk, " 0:", "") for chunk in chunks)
    cut = [pc.list_element(pc.split_pattern(chunk, ":", max_splits=1), 0) for chunk in timed]
    hours, codes = distinct(pd.Series(pa.chunked_array(cut), dtype=TEXT))
    dates, which = distinct(hours.str.strip().str.replace(HOUR, "", regex=True).str.strip())
    return dates.astype(object), which[codes]


def _words(text: str) -> str:
    """Reduce "Thu, 25th of January 2024" to "25 M1 2024", and "20240125" to "2024 01 25"."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0\b)?", r"\1 \2 \3", text.lower())
    words = re.findall(r"\d+|[^\W\d_]+", text)
    words = [word for word in words if not FILLER.fullmatch(word)]
    return " ".join(f"M{name.lastindex}" if (name := MONTH.match(w)) else w for w in words)


def _parse(words: pd.Series, formats: list[str]) -> np.ndarray:
    return np.max([_days(pd.to_datetime(words, format=f, errors="coerce")) for f in formats], 0)


def _written_days(dates: pd.Series, codes: np.ndarray, order: str | None) -> np.ndarray:
    """Read every date in one order of day, month and year: the given one, or the one that fits."""
    words = dates.map(_words)
    plain = _parse(words, PLAIN_FORMATS)
    ways = {way: _parse(words, formats) for way, formats in FORMATS.items()}
    others = ways[order] if order in ways else _settle_order(words, codes, **ways)

    # A spreadsheet set to another country converts days 1 to 12 backwards, and leaves the rest
    # as text. Then every converted date can be swapped back, and hardly any of the text can.
    converted, swapped = plain != UNREADABLE, _parse(words, ["%Y %d %m"])
    readings = np.sum([ways[way] != UNREADABLE for way in ("dmy", "mdy")], axis=0)
    can_swap = (swapped[converted] != UNREADABLE).all() and (swapped != plain)[converted].any()
    if can_swap and (readings == 1).any() and (readings == 2).sum() < converted.sum():
        if order not in ("dmy", "mdy"):
            problem = "is spelt unlike other dates, whose day and month a spreadsheet has swapped."
            refuse((readings == 1)[codes], f"{problem} {REMEDY} That swaps them back.")
        plain = swapped
    days = np.where(converted, plain, others)

    # A date that has lost its cell's format shows as Excel's count of days.
    serials = np.floor(pd.to_numeric(dates.str.replace(",", "."), errors="coerce").to_numpy(float))
    serials, known = serials - EXCEL_EPOCH, days[days != UNREADABLE]
    numbered = (serials > 0) & (serials <= LATEST)
    near = len(known) and ((serials > known.min() - YEAR) & (serials < known.max() + YEAR)).any()
    if order == "excel" or near:
        days[numbered] = serials[numbered]
    return days[codes]


def _settle_order(
    words: pd.Series, codes: np.ndarray, dmy: np.ndarray, mdy: np.ndarray, ymd: np.ndarray
) -> np.ndarray:
    """Return the one reading that the dates allow."""
    only_dmy, only_mdy = (mdy == UNREADABLE) & (dmy != mdy), (dmy == UNREADABLE) & (dmy != mdy)
    rarer = min(only_mdy[codes], only_dmy[codes], key=np.count_nonzero)
    problem = "has day and month in another order than other dates."
    refuse(rarer, f"{problem} Write them all alike: no one date_format= fits.")
    if only_mdy.any():
        return mdy
    unsettled, remedy = (dmy != mdy) & ~only_dmy.any(), REMEDY
    # 25/01/24 could also be 2025-01-24, unless that reading scatters the log over decades.
    rival = (ymd != UNREADABLE) & (ymd != dmy) & ~words.str.contains("M").to_numpy(bool)
    if 2 * rival.sum() > np.count_nonzero(dmy != UNREADABLE) and np.ptp(ymd[rival]) < 20 * YEAR:
        unsettled, remedy = rival, f"{REMEDY} If the year is first, use '%y/%m/%d'."
    refuse(unsettled[codes], f"is ambiguous, and no other date settles it. {remedy}")
    return dmy


def _move_to_zone(texts: pd.Series, days: np.ndarray, timezone: str) -> np.ndarray:
    """Give the times that carry an offset the day on which they fell in ``timezone``."""
    clocks, codes = distinct(texts.str.replace(DATE_AND_SECONDS, r"\1", regex=True))
    clocks = clocks.str.upper().str.replace(".", "").str.replace("−", "-")
    zoned = matches(clocks, r"^\d\d?:\d\d.*(?:[-+]\d|[B-LNOQ-Z])")[codes] & (days != UNREADABLE)
    parts = clocks.astype(object).str.extract(CLOCK).fillna({"time": "none", "offset": "+00"})
    on_day_0 = "1970-01-01 " + parts["time"] + " " + parts["offset"]
    times = pd.DatetimeIndex(pd.to_datetime(on_day_0, format="mixed", utc=True, errors="coerce"))
    problem = "names its zone, and such names are ambiguous. Write an offset, such as -05:00, or "
    refuse(zoned & times.isna()[codes], problem + "set timezone=None to take each day as written.")
    days[zoned] = _days(times[codes[zoned]] + pd.to_timedelta(days[zoned], "D"), timezone)
    return days
