"""Items: the user's text, stored once for all the grades that point to it, and its tags."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from gradewell.core.images import Image, images_of
from gradewell.core.text import as_text, digest, storable
from gradewell.store import images
from gradewell.store.database import Connection
from gradewell.store.inserts import insert_rows
from gradewell.store.tables import FROM_METADATA, grades, item_tags, items

# Keeps long fields from being stored twice, and a key with its value well within the 2,704 bytes
# that PostgreSQL allows an index entry.
_TAG_CHARS = 100

_SKIP_EXISTING = "ON CONFLICT DO NOTHING"
_own_tags = item_tags.alias("own_tags")


class Tag(NamedTuple):
    item_id: str
    source: str
    """`metadata` or `fields`."""
    key: str
    value: str


class ItemRow(NamedTuple):
    id: str
    content: str
    original: str | None
    tags: list[Tag]
    images: Sequence[Image] = ()


def prepare(item_id: str, item: Mapping[str, Any], original: str | None) -> ItemRow:
    """The rubric is left out. It is stored with the grade, as an item's grades differ in it."""
    content = to_json({name: value for name, value in item.items() if name != "rubric"}).decode()
    if found := images_of(item):
        content = images.with_references(content, item_id, found)
        original = original and images.with_references(original, item_id, found)
    return ItemRow(item_id, content, original, _tags_of(item_id, item), list(found.values()))


def decode(content: str, rubric: str | None) -> dict[str, Any]:
    """An item as its grade was given it, from `items.content` and `grades.rubric`."""
    item: dict[str, Any] = from_json(content)
    if rubric is not None:
        item["rubric"] = from_json(rubric)
    return item


def add(connection: Connection, rows: Sequence[ItemRow]) -> None:
    """Skips an item that another of its grades has stored."""
    values = [{"id": row.id, "content": row.content, "original": row.original} for row in rows]
    insert_rows(connection, items, values, _SKIP_EXISTING)
    if tags := [tag for row in rows for tag in row.tags]:
        _add_tags(connection, tags)
    if by_item := {row.id: row.images for row in rows if row.images}:
        images.add(connection, by_item)


def delete_unused(connection: Connection, ids: Collection[str]) -> None:
    """Deletes those that no grade points to, with their tags and the images that only they hold."""
    hashes = images.lock_those_of(connection, ids)
    is_used = sa.exists().where(grades.c.item_id == items.c.id)
    connection.execute(items.delete().where(items.c.id.in_(ids), ~is_used))
    if hashes:
        images.delete_unused(connection, hashes)


def grades_with_metadata(key: str, value: str) -> sa.Select[Any]:
    """The ids of the grades whose item has this value, as text, under this key."""
    tagged = grades.alias()
    return (
        sa.select(tagged.c.id)
        .join_from(item_tags, tagged, tagged.c.item_id == item_tags.c.item_id)
        .where(
            sa.text(FROM_METADATA),
            item_tags.c.key == shortened(storable(key)),
            item_tags.c.value == shortened(storable(value)),
        )
    )


def has_tag(source: str, key: str, value: str) -> sa.Exists:
    """A condition on `grades`: its item has this value, as text, under this key of `source`."""
    return sa.exists().where(
        _own_tags.c.item_id == grades.c.item_id,
        _own_tags.c.source == source,
        _own_tags.c.key == shortened(storable(key)),
        _own_tags.c.value == shortened(storable(value)),
    )


def _tags_of(item_id: str, item: Mapping[str, Any]) -> list[Tag]:
    return [
        Tag(item_id, source, shortened(key), shortened(as_text(value)))
        for source in ("metadata", "fields")
        for key, value in item.get(source, {}).items()
    ]


def _add_tags(connection: Connection, tags: list[Tag]) -> None:
    insert = "INSERT INTO item_tags (item_id, source, key, value)"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"{insert} VALUES (?, ?, ?, ?) {_SKIP_EXISTING}", tags)
    else:  # An array for each column is much quicker than a statement for each row.
        arrays = "SELECT * FROM unnest(%b::text[], %b::text[], %b::text[], %b::text[])"
        columns = tuple(map(list, zip(*tags, strict=True)))
        connection.exec_driver_sql(f"{insert} {arrays} {_SKIP_EXISTING}", columns)


def shortened(text: str) -> str:
    """Long text is cut, and ends in a hash of the whole so that it still equals only itself."""
    return text if len(text) <= _TAG_CHARS else f"{text[:_TAG_CHARS]}…{digest(text)}"
