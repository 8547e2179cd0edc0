"""Creating, authenticating, limiting and revoking API keys."""

import hashlib
import secrets

from gradewell.batches import key_pauses
from gradewell.core.access import Caller
from gradewell.core.errors import Forbidden, NotFound, Unauthorized
from gradewell.core.ids import new_id, now
from gradewell.core.text import excerpt
from gradewell.monitors import control as monitors
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.keys import CreatedKey, Key, KeyLimits, KeyUsage, NewKey
from gradewell.store import keys
from gradewell.store.database import Connection, Database


async def create_key(database: Database, caller: Caller, new_key: NewKey) -> CreatedKey:
    if new_key.project not in (None, caller.project):
        raise Forbidden(
            "A key makes keys for its own project only. For another project, run "
            "`gradewell keys create` on the server.",
            field="project",
        )
    return await database.write(add, caller, new_key)


def add(connection: Connection, caller: Caller, new_key: NewKey) -> CreatedKey:
    secret = f"gw_{secrets.token_urlsafe(32)}"
    key = Key(
        id=new_id(),
        name=new_key.name,
        project=caller.project,
        role=new_key.role,
        prefix=secret[:9],
        created_at=now(),
        created_by=caller.name,
        parent_id=caller.key.id if caller.key else None,
        person_id=caller.person_id,
        revoked_at=None,
        limits=new_key.limits,
        usage=KeyUsage(),
    )
    keys.add(connection, key, hash_secret(secret))
    return CreatedKey(**dict(key), key=secret)


async def list_keys(database: Database, caller: Caller, paging: Paging) -> Page[Key]:
    return await database.read(keys.page, caller.project, paging)


async def get_key(database: Database, caller: Caller, key_id: str) -> Key:
    return await database.read(_existing, caller, key_id)


async def set_limits(database: Database, caller: Caller, key_id: str, given: KeyLimits) -> Key:
    """Changes the limits that were given. One that was given as None is lifted."""

    def change(connection: Connection) -> Key:
        keys.lock_key(connection, key_id)
        key = _existing(connection, caller, key_id)
        limits = key.limits.model_copy(update=given.model_dump(exclude_unset=True))
        keys.set_limits(connection, key_id, limits)
        return key.model_copy(update={"limits": limits})

    changed = await database.write(change)
    # A second transaction, so that it also wakes a batch that paused during the first.
    await database.write(key_pauses.wake, key_id)
    return changed


async def revoke_key(database: Database, caller: Caller, key_id: str) -> None:
    await database.write(revoke, caller, key_id)


def revoke(connection: Connection, caller: Caller, key_id: str) -> None:
    keys.lock_key(connection, key_id)
    if _existing(connection, caller, key_id).revoked_at is None:
        monitors.pause_under(connection, key_id)
        key_pauses.pause_all(connection, key_id)
        keys.revoke(connection, key_id)


async def authenticate_key(database: Database, secret: str) -> Caller:
    caller = await database.look_up(keys.caller_by_hash, hash_secret(secret))
    if caller is None:
        raise Unauthorized("This key is unknown or revoked.")
    return caller


def _existing(connection: Connection, caller: Caller, key_id: str) -> Key:
    if (key := keys.find(connection, caller.project, key_id)) is None:
        raise NotFound(f"The project {caller.project} has no key with the id {excerpt(key_id)}.")
    return key


def hash_secret(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing but delay.
    return hashlib.sha256(secret.encode()).hexdigest()
