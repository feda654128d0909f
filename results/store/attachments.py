"""How a trial's files lie in the `attachments` table.

A small file is one row. A large one is written in parts, a commit at a time, each in a row named
NAME/UPLOAD/POSITION with a control character for the slash. The row named NAME then holds the upload's id, as
text. Until that row is written, readers see the file that had the name before.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markethall.results.store.database import Database

_SEPARATOR = "\x1f"
_OWN_ROW_OR_PARTS = """
FROM attachments AS file JOIN attachments AS part ON part.trial_id = file.trial_id AND part.name BETWEEN
    iif(typeof(file.content) = 'text', file.name || char(31) || file.content, file.name) AND
    iif(typeof(file.content) = 'text', file.name || char(31) || file.content || '~', file.name)
WHERE file.trial_id = ? AND NOT instr(file.name, char(31))
"""
_PUT = "INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)"


def content(store: "Database", trial_id: str, name: str) -> bytes | None:
    """Return a file, or None if the trial has none of that name."""
    sql = f"SELECT part.content {_OWN_ROW_OR_PARTS} AND file.name = ? ORDER BY part.name"
    parts = [part for (part,) in store.query(sql, [trial_id, name])]
    return b"".join(parts) if parts else None


def sizes(store: "Database", trial_id: str) -> dict[str, int]:
    """Return the size in bytes of each of a trial's files, in order of name."""
    sql = f"SELECT file.name, sum(length(part.content)) {_OWN_ROW_OR_PARTS} GROUP BY 1 ORDER BY 1"
    return dict(store.query(sql, [trial_id]))


def put_part(store: "Database", trial_id: str, name: str, upload: str, position: int, part: bytes) -> None:
    """Store one part of an upload."""
    store.query(_PUT, [trial_id, _SEPARATOR.join([name, upload, f"{position:06}"]), part])


def put(store: "Database", trial_id: str, name: str, content_or_upload: bytes | str) -> None:
    """Give a name to some bytes or to an upload, and drop the parts that had it before."""
    sql = "SELECT content FROM attachments WHERE trial_id = ? AND name = ? AND typeof(content) = 'text'"
    for (earlier,) in store.query(sql, [trial_id, name]):
        first = _SEPARATOR.join([name, earlier])
        store.query(
            "DELETE FROM attachments WHERE trial_id = ?1 AND name BETWEEN ?2 AND ?2 || '~'", [trial_id, first]
        )
    store.query(_PUT, [trial_id, name, content_or_upload])
