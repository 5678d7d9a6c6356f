"""Each user's posts, photo captions and run summaries, in SQLite with a full-text index."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

MediaType = Literal["post", "photo"]

SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS content USING fts5(
    text, owner UNINDEXED, media_type UNINDEXED, date UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE IF NOT EXISTS summaries (owner TEXT NOT NULL, summary TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS summaries_by_owner ON summaries (owner);
"""
MOST_WORDS = 32


class Item(BaseModel):
    media_type: MediaType
    date: str
    text: str


class ContentStore:
    """Every method takes the owner, and none reaches another's rows."""

    def __init__(self, database: Path) -> None:
        self._database = database
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(SCHEMA)

    def load(self, file: Path) -> None:
        """Replaces the content with a file's, which maps each user's id to a list of items."""
        by_owner = json.loads(file.read_text(encoding="utf-8-sig"))
        items = [(owner, Item.model_validate(item)) for owner, own in by_owner.items() for item in own]
        rows = [(item.text, owner, item.media_type, item.date) for owner, item in items]
        with closing(sqlite3.connect(self._database)) as connection, connection:
            connection.execute("DELETE FROM content")
            connection.executemany("INSERT INTO content VALUES (?, ?, ?, ?)", rows)

    def search(self, owner: str, query: str, media_type: MediaType | None, limit: int) -> list[Item]:
        # Each word is quoted, so that nothing in a query is read as FTS5 syntax.
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)[:MOST_WORDS])
        if not words:
            return []
        rows = self._run(
            "SELECT media_type, date, text FROM content WHERE content MATCH ? AND owner = ?"
            " AND media_type = coalesce(?, media_type) ORDER BY rank, date DESC LIMIT ?",
            (words, owner, media_type, limit),
        )
        return [Item.model_validate(dict(row)) for row in rows]

    def save_summary(self, owner: str, summary: str) -> None:
        self._run("INSERT INTO summaries VALUES (?, ?)", (owner, summary))

    def recent_summaries(self, owner: str, limit: int) -> list[str]:
        rows = self._run("SELECT summary FROM summaries WHERE owner = ? ORDER BY rowid DESC LIMIT ?", (owner, limit))
        return [row["summary"] for row in reversed(rows)]

    def _run(self, sql: str, values: tuple[object, ...]) -> list[sqlite3.Row]:
        """Tools run on several threads, so each statement has a connection of its own."""
        with closing(sqlite3.connect(self._database)) as connection, connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(sql, values).fetchall()
