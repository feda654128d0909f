"""What SQLite and the tables' own rules can show to be wrong with a store."""

from markethall.results.store.database import Database

_BROKEN_RULES = {
    "fact {} is not JSON": "SELECT name FROM facts WHERE NOT json_valid(value)",
    "call {} belongs to no trial": (
        "SELECT call_id FROM calls WHERE trial_id NOT IN (SELECT trial_id FROM trials)"
    ),
    "call {} was made under no lease of its trial": (
        "SELECT call_id FROM calls WHERE (lease, trial_id) NOT IN (SELECT lease, trial_id FROM leases)"
    ),
    "call {} has a negative count or cost": (
        "SELECT call_id FROM calls WHERE cost_usd < 0 OR input_tokens < 0 OR output_tokens < 0"
        " OR cache_read_tokens < 0 OR cache_write_tokens < 0"
    ),
    "the calls just before call {} are missing": (
        "SELECT call_id FROM calls WHERE call_id > 1 AND call_id - 1 NOT IN (SELECT call_id FROM calls)"
    ),
    "there is a journal for {}, which is no trial": (
        "SELECT DISTINCT trial_id FROM journal WHERE trial_id NOT IN (SELECT trial_id FROM trials)"
    ),
}
"""Each query lists what breaks one rule, and its key says so in words."""


def damaged_pages(store: Database) -> list[str]:
    """Return what SQLite finds wrong with the file's pages and indexes."""
    return [f"the store's file: {line}" for (line,) in store.query("PRAGMA integrity_check") if line != "ok"]


def broken_rules(store: Database) -> list[str]:
    """Return a sentence for each row that the rest of the store contradicts."""
    return [words.format(key) for words, sql in _BROKEN_RULES.items() for (key,) in store.query(sql)]


def all_trial_ids(store: Database) -> list[str]:
    """Return every trial's id without decoding its row, so that a damaged row hides no other."""
    return [trial_id for (trial_id,) in store.query("SELECT trial_id FROM trials ORDER BY rowid")]
