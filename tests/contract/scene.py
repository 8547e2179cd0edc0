"""A closed service with two projects, its callers, and a watch on what they see and change."""

import re
import sqlite3
from collections import namedtuple

import httpx2

from gradewell.core.access import ROLES
from gradewell.store.tables import metadata
from tests.contract.able_judge import SECRET
from tests.support.api import TLS, ok

_Row = namedtuple("_Row", "table project id values")


class Caller(httpx2.Client):
    """Sends samples as a program or a browser would, with a form's token."""

    def __init__(self, url, name, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False, verify=TLS)
        self.name = name

    def take_token(self):
        page = self.get("/").text
        self.headers["X-CSRF-Token"] = re.search(r'name="csrf" content="(\w+)"', page)[1]

    def ask(self, sample):
        if sample.path.startswith("/v1/") and not sample.file:
            return self.request(sample.method, sample.url, json=sample.body)
        files = sample.file and {"file": ("items.jsonl", sample.file)}
        return self.request(sample.method, sample.url, data=sample.body, files=files)


class Callers:
    """Those of one project, by role."""

    def __init__(self, admin, url, stack, roles=ROLES):
        self._admin, self._url, self._stack = admin, url, stack
        self.keys = {role: self._key(f"{role} key", role)[1] for role in roles}
        self.people = {role: self._person(f"{role} person", role)[1] for role in roles}

    def stranger(self):
        return self._caller("no key")

    def nobodies(self):
        """Each was an admin, if anything."""
        key_id, revoked = self._key("revoked key", "admin")
        person_id, removed = self._person("removed person", "admin")
        ok(self._admin.delete(f"/v1/keys/{key_id}"), 204)
        ok(self._admin.delete(f"/v1/people/{person_id}"), 204)
        return [self.stranger(), revoked, removed]

    def _key(self, name, role):
        made = ok(self._admin.post("/v1/keys", json={"name": name, "role": role}), 201)
        return made["id"], self._caller(name, made["key"])

    def _person(self, name, role):
        made = ok(self._admin.post("/v1/people", json={"name": name, "role": role}), 201)
        caller = self._caller(name)
        assert caller.post(made["sign_in_path"]).status_code == 303
        caller.take_token()
        return made["id"], caller

    def _caller(self, name, key=None):
        caller = self._stack.enter_context(Caller(self._url, name, key))
        caller.take_token()
        return caller


class Watch:
    """Over the project `default`, in a service that is doing nothing by itself."""

    def __init__(self, home, judge):
        self._home, self._judge = home, judge
        self._database = sqlite3.connect(home / "gradewell.db")
        self._rows = self._rows_version = None

    def close(self):
        self._database.close()

    def harms(self, sample, tries):
        """Each try is a caller, with the status that refuses it or None if it should succeed."""
        before = self._stored()
        own = {SECRET} | {row.id for row in before if row.project == "default" and row.id}
        unsent = [word for word in own if word not in repr(sample)]
        for caller, status in tries:
            calls = self._judge.requests
            response = caller.ask(sample)
            if response.status_code != status if status else not succeeded(response):
                yield f"{caller.name} got {response.status_code}, not {status or 'a success'}"
            shown = response.text + str(response.headers.multi_items())
            if seen := [word for word in unsent if word in shown]:
                yield f"{caller.name} saw {seen}"
            if status and self._judge.requests != calls:
                yield f"{caller.name} called the judge"
            after = self._stored()
            changed = {
                row.table
                for row in (() if after is before else before ^ after)
                if status or row.project == "default" or any(word in str(row) for word in own)
            }
            if changed:
                yield f"{caller.name} changed {sorted(changed)}"
            before = after

    def _version(self):
        """Quick to read, and it moves with any write."""
        return self._database.execute("PRAGMA data_version").fetchone()[0], self._uploads()

    def _uploads(self):
        return {
            _Row("uploads", *path.parent.name.split("."), path.name)
            for path in self._home.glob("uploads/*/*")
        }

    def _stored(self):
        """Every row, which is read again only after a write."""
        if (version := self._version()) != self._rows_version:
            self._rows, self._rows_version = self._read_rows(), version
        return self._rows

    def _read_rows(self):
        rows = self._uploads()
        for table in metadata.tables.values():
            project, own_id = (name if name in table.c else "''" for name in ("project", "id"))
            # A batch's id and those of its grades start alike.
            query = f"SELECT {project}, substr({own_id}, 1, 24), * FROM {table.name}"
            rows |= {_Row(table.name, *row[:2], row) for row in self._database.execute(query)}
        return rows


def succeeded(response):
    return response.is_success or response.status_code == 303
