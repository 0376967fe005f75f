"""An empty database for Ax."""

from __future__ import annotations

from typing import Any

from ax.api.configs import StorageConfig
from ax.storage.sqa_store import db
from sqlalchemy import Column, Text, TypeDecorator
from sqlalchemy.dialects.mysql import LONGTEXT


def empty_database(url: str) -> StorageConfig:
    """Drop and create Ax's tables at `url`, and point Ax's one engine there.

    Only the types that no server accepts are changed, so Ax's other limits stand.
    """
    for table in db.Base.metadata.tables.values():
        for column in table.columns:
            if getattr(column.type, "length", None) == db.LONGTEXT_BYTES:
                _make_long_text(column)
    db.init_engine_and_session_factory(url=url, force_init=True)
    db.Base.metadata.drop_all(db.get_engine())
    db.create_all_tables(db.get_engine())
    return StorageConfig(url=url)


def _make_long_text(column: Column[Any]) -> None:
    text = Text().with_variant(LONGTEXT(), "mysql")
    if isinstance(column.type, TypeDecorator):
        column.type.impl = column.type.impl_instance = text
    else:
        column.type = text
