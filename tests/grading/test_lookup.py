import sqlalchemy as sa

from gradewell.core.ids import item_id
from gradewell.schemas.grades import GradeQuery
from gradewell.store import grades
from tests.support.api import ok, refused
from tests.support.scripted_judge import error


def test_filters_select_the_right_grades(each_api, judge):
    api = each_api
    judge.says("[RESULT] 2", "[RESULT] 5", error(401), "[RESULT] tie")
    low = api.grade(system="old", metadata={"team": "a'b\"%", "n": 3, "live": True})
    high = api.grade(system="new", rubric="Honesty", metadata={"team": "b"})
    failed = api.absolute(response="?").json()["grade_id"]
    pair = api.compare(system_a="x", system_b="new")["id"]
    middle = high["created_at"]
    low, high = low["id"], high["id"]

    for query, expected in [
        ({}, [pair, failed, high, low]),
        ({"rubric": "HONESTY"}, [high]),
        ({"rubric": "honesty@2"}, []),
        ({"judge": "other"}, []),
        ({"system": "new"}, [pair, high]),
        ({"status": "failed"}, [failed]),
        ({"mode": "relative", "winner": "tie"}, [pair]),
        ({"score": 2}, [low]),
        ({"min_score": 3}, [high]),
        ({"max_score": 4.5}, [low]),
        ({"since": middle}, [pair, failed, high]),
        ({"until": middle}, [low]),
        ({"metadata.team": "a'b\"%"}, [low]),
        ({"metadata.n": 3, "metadata.live": "true"}, [low]),
        ({"metadata.n": 3, "metadata.team": "b"}, []),
    ]:
        assert [grade["id"] for grade in api.fetch("/v1/grades", **query)["data"]] == expected, (
            query
        )


def test_cursors_walk_every_grade_once_while_more_arrive(each_api):
    made = [each_api.grade(response=str(n))["id"] for n in range(6)]
    seen, query = [], {"limit": 2}
    while query.get("cursor", "") is not None:
        page = each_api.fetch("/v1/grades", **query)
        seen += [grade["id"] for grade in page["data"]]
        query["cursor"] = page["next_cursor"]
        each_api.grade()

    assert seen == made[::-1]


def test_bad_queries_are_refused_by_name(each_api):
    for query in ("rubrik=x", "cursor=nope", "limit=0", "since=soon", "min_score=nan"):
        problem = refused(each_api.get(f"/v1/grades?{query}"), 422, "invalid_request")
        assert problem["field"] == query.partition("=")[0]
    refused(each_api.get("/v1/grades?system=a%00"), 422, "invalid_request")
    refused(each_api.get("/v1/grades/a%00"), 422, "invalid_request")


def test_a_deleted_grade_is_gone(each_api):
    path = f"/v1/grades/{each_api.grade(metadata={'a': 1})['id']}"
    ok(each_api.delete(path), 204)

    for response in (each_api.get(path), each_api.get(f"{path}/calls"), each_api.delete(path)):
        refused(response, 404, "not_found")


def test_a_grade_is_explained_whatever_was_edited_since(each_api):
    api = each_api
    source = "{instruction} {response} {rubric}"
    ok(api.post("/v1/rubrics", json={"name": "tone", "rubric": "Is it kind?"}), 201)
    stored = api.grade(rubric="tone", params={"top_p": 0.5})
    inline = api.grade(rubric="Is it brief?", template={"source": source})
    ok(api.put("/v1/rubrics/tone", json={"rubric": "Is it warm?"}))
    ok(api.delete("/v1/rubrics/tone"), 204)

    setup = api.fetch(f"/v1/grades/{stored['id']}/setup")
    assert (setup["rubric"], setup["options"]["params"]) == ("Is it kind?", {"top_p": 0.5})
    setup = api.fetch(f"/v1/grades/{inline['id']}/setup")
    assert (setup["rubric"], setup["template"]["source"]) == ("Is it brief?", source)


def test_a_late_page_of_a_batch_takes_no_more_steps_than_an_early_one(api):
    batch = api.submit(200)["id"]
    engine = sa.create_engine("sqlite:///home/gradewell.db")

    def steps(position):
        taken, query = [], GradeQuery(batch=batch, limit=5, cursor=item_id(batch, position))
        with engine.connect() as connection:
            connection.connection.set_progress_handler(lambda: taken.append(1), 1)
            assert grades.page(connection, "default", query).data[0].position == position + 1
        return len(taken)

    early, late = steps(0), steps(190)
    engine.dispose()
    assert late <= early
