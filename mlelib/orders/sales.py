"""Telling sales from failed payments, and one currency from another."""

import re
from typing import Any

import numpy as np

from mlelib.orders.cells import is_blank
from mlelib.orders.dates import UNREADABLE
from mlelib.orders.header import listed, too_many
from mlelib.orders.log import OrderLog

# Patterns for the names of columns. The state of a customer or of a parcel says nothing of a sale.
OTHERS = r"customer|subscri|member|account|market|fulfil|ship|deliver|dispute|product"
STATUS = (
    r"(status|outcome|result)(?!.*(date|time|edat|edon|id$))"
    r"|(state|statut|stato|estado|[eé]tat|stage|type|kind|payment|event|disposition)$"
)
FLAG = (
    r"^(is|order)?(cancell?(ed|ation)|void(ed)?|failed|refund(ed)?|returned|deleted|test|sandbox)"
    r"(at|on|date|flag|mode|order)?\??$"
)
PAID = r"^(is)?(paid|captured|success(ful)?|livemode)\??$"
CURRENCY = r"currency(?!.*(rate|amount|total))|(^ccy|^curr?|währung|devise|moneda|moeda|valuta)$"
# Cells that show a column to hold statuses or currencies, whatever it is called.
STATUSES = (
    r"(wc-)?(paid|completed?|succe(ss|ssful|eded)|captured|approved|authori[sz]ed|settled|sale"
    r"|invoice|order|payment|charge|purchase|failed|declined|cancell?ed|void(ed)?|refund(ed)?)"
)
CURRENCIES = (
    "usd|eur|gbp|jpy|cad|aud|nzd|chf|sek|nok|dkk|pln|czk|huf|cny|hkd|sgd|inr|krw|brl|mxn|zar"
)
# Cells of rows that are no sale, and of rows that pay money back.
NO_SALE = (
    r"(?!part).*(fail|void|cancel|refund|declin|reject|denied|unpaid|not.paid|expired|abandon"
    r"|delet|fraudul|unsuccess|incomplete|requires_|storn|annul|rembours|reembols|fehlgeschlagen)"
    r"|(wc-)?(pending(.payment)?|on.hold|(\w+.)?draft|trash|error|returned|reversed|test(.order)?"
    r"|quot(e|ation)|estimate|pro.?forma.*)$"
)
PAYS_BACK = (
    r"(\w+.)?(refund|return|charge.?back|reversal|credit.?(note|memo))s?$"
    r"|(accreccredit|gutschrift|avoir)$"
)
OFF = r"(0+([.,]0+)?|false|no?|f)$"
MANY = 20  # Fewer blanks than this may be slips.
SAYS_FAILED = {STATUS: NO_SALE, FLAG: rf"(?!{OFF}|(none|null|n/?a|-)?$)", PAID: OFF}


def refuse_groups(log: OrderLog) -> None:
    """A report may give a date or a customer only on the first row of its group."""
    known, dated = log.wanted & (log.customer >= 0), log.wanted & (log.day != UNREADABLE)
    # Guests have no id either, but then some of the other ids come twice.
    unnamed = dated & ~known & (np.bincount(log.customer[known]).max(initial=0) == 1)
    for name, rows in (log.columns["time"], known & ~dated), (log.columns["customer"], unnamed):
        count = (blank := is_blank(log.cells[name], rows)).sum()
        if name not in log.keep and count >= MANY and too_many(count, log.wanted.sum()):
            problem = f"is one of {count:,} blanks, as in a report that groups its rows. Fill them"
            remedy = f"to leave such rows out, set {log.keeping(name, None)}."
            log.refuse(name, blank, f"{problem} down in a spreadsheet or, {remedy}")


def refuse_failures(log: OrderLog) -> None:
    """Refuse to count as sales rows that some column says are not."""
    found = {name: says for kind, says in SAYS_FAILED.items() for name in log.named_like(kind)}
    others, marks = (
        [*log.columns.values(), *log.named_like(OTHERS), *log.refund_like],
        log.refund_marks,
    )
    for name, says in (dict.fromkeys(log.saying(STATUSES), NO_SALE) | found).items():
        if name in others or log.keep.get(name, []) is None:
            continue
        words, sales = log.keywords(name), log.wanted & ~np.signbit(log.amount)
        back, anyway = sales & log.marks(name, PAYS_BACK), log.keeping(name, None)
        failed = back | (sales & log.marks(name, says) & (name not in log.keep))
        if not failed.any():
            continue
        # A status that only refunds have must stay, or they would not be taken off the spend.
        good = words.cat.categories.difference(words[failed].unique()).tolist()
        remedy = f"{log.keeping(name, good)} to leave them out or, if they are sales, {anyway}."
        refunded = {**marks, name: [*listed(marks.get(name)), *words[back].unique()]}
        problem = f"pays money back, but is not negative. Set {refunded=} to subtract such rows."
        log.refuse(name, back, f"{problem} If they are the orders themselves, set {remedy}")
        problem = f"is no sale. {failed.sum():,} rows like it would count as purchases."
        log.refuse(name, failed, f"{problem} Set {remedy}")


def check_amounts(log: OrderLog) -> None:
    """Leave out the rows whose amount is unreadable, and refuse a mixture of currencies."""
    if (amount := log.columns.get("amount")) is None:
        return
    remedy = "Correct them, or set decimal= or amount=None."
    log.leave_out_unread("amount", amount, np.isnan(log.amount), remedy)
    name = currency_of(log, amount)
    if name is not None and log.keep.get(name, []) is not None:
        words = log.keywords(name)
        given = log.kept & (words != "").to_numpy()
        usual = words[given].value_counts().index[0]
        kept = [usual.upper(), *words[words == ""].unique()]
        problem = (
            f"is not {kept[0]}, and amounts in different currencies cannot be added. Set "
            f"{log.keeping(name, kept)}, or amount=None to count purchases only. If the "
            f"amounts are all converted already, set {log.keeping(name, None)}."
        )
        log.refuse(name, given & (words != usual).to_numpy(), problem)


def currency_of(log: OrderLog, amount: Any) -> Any:
    return companion(log.named_like(CURRENCY) or log.saying(CURRENCIES), amount)


def companion(names: list[Any], amount: Any) -> Any:
    """Choose among ``names``, so that "Converted Amount" goes with "Converted Currency"."""
    words = {name: set(re.findall(r"[^\W_]+", str(name).lower())) for name in [*names, amount]}
    return max(names, key=lambda n: (len(words[n] & words[amount]), -len(words[n])), default=None)
