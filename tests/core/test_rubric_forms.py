import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradewell.core.errors import Invalid, InvalidRubric, LimitExceeded
from gradewell.core.rubric_forms import expand, read_rubric

PROMETHEUS = {"criteria": "Apt?"} | {f"score{n}_description": f"Level {n}" for n in range(1, 6)}


@pytest.mark.parametrize(
    ("form", "scale"),
    [
        ("Is it accurate?", (1, 5)),
        ("[Apt?]\nScore 0: no\nScore 3: yes", (0, 3)),
        ("Apt? **Score 1**: no. score 10: yes", (1, 10)),
        ("Score 1-3: poor\nScore 8–10: fine", (1, 10)),
        ("Score -2: bad\nScore 2: good", (-2, 2)),
        ("Be strict.\nScore 5: only if flawless", (1, 5)),
        ("Score 1 (worst): x\nScore 2: a\nScore 4: c\nScore 5 (best): z", (1, 5)),
        ("Is the match score 10:7 given?\nScore 1: no\nScore 5: yes", (1, 5)),
        ("Does it say why a credit score 700: is good?", (1, 5)),
        ("- Score 0 - bad\n- Score 10 - good", (0, 10)),
        (PROMETHEUS, (1, 5)),
        ({"criteria": "Apt?", "levels": None}, (1, 5)),
        ({"criteria": "Apt?", "levels": {"10": "yes", "0": "no"}}, (0, 10)),
        ({"criteria": "Apt?", "labels": {"a": {"score": -1}, "b": {"score": 0.5}}}, (-1, 0.5)),
        ({"criteria": "Topic?", "labels": {"a": None, "b": {"description": "B"}}}, None),
        ({"checklist": [{"criterion": "Apt"}]}, (0, 1)),
        ({"parts": [{"name": "a", "rubric": PROMETHEUS}]}, (0, 1)),
    ],
)
def test_each_form_has_its_scale(form, scale):
    assert read_rubric(form).scale == scale


def test_prometheus_keys_read_as_prometheus_wrote_them():
    lines = ["[Apt?]", *(f"Score {n}: Level {n}" for n in range(1, 6))]

    assert read_rubric(PROMETHEUS).text == "\n".join(lines)


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ("  ", "rubric"),
        ("Score 0: no\nScore 0.5: half\nScore 1: yes", "rubric"),
        ("Score 10: flawless", "rubric"),
        ({}, "rubric.criteria"),
        ({"criterion": "Apt?"}, "rubric.criterion"),
        (PROMETHEUS | {"score5_description": None}, "rubric.score5_description"),
        (PROMETHEUS | {"levels": {"1": "a", "2": "b"}}, "rubric.levels"),
        ({"criteria": "?", "levels": {"1": "a", "1.5": "b"}}, "rubric.levels"),
        ({"criteria": "?", "levels": {"1": "a", "01": "b", "2": "c"}}, "rubric.levels"),
        ({"criteria": "?", "pass_score": 6}, "rubric.pass_score"),
        ({"criteria": "?", "pass_score": True}, "rubric.pass_score"),
        ({"criteria": "?", "labels": {"yes": {}, "YES": {}}}, "rubric.labels"),
        ({"criteria": "?", "labels": {"a": {"score": 1}, "b": {}}}, "rubric.labels"),
        ({"criteria": "?", "labels": {"a": {"score": 1}, "b": {"score": 1}}}, "rubric.labels"),
        ({"checklist": [{"criterion": "Rude", "points": -1}]}, "rubric.checklist"),
        ({"parts": []}, "rubric.parts"),
        ({"parts": [{"name": "a", "weight": 0, "rubric": "Apt?"}]}, "rubric.parts.0.weight"),
        ({"parts": [{"name": "a", "rubric": "Apt?"}] * 2}, "rubric.parts.1.name"),
    ],
)
def test_a_bad_form_is_refused_at_its_field(form, field):
    with pytest.raises(InvalidRubric) as caught:
        read_rubric(form)

    assert caught.value.field == field


def test_stored_names_cannot_expand_without_bound():
    looked_up = []

    def look_up(reference, _):
        looked_up.append(reference)
        return "Is it apt? " * 10_000

    inner = {"parts": [{"name": str(n), "rubric": "big"} for n in range(50)]}
    with pytest.raises(LimitExceeded):
        expand({"parts": [{"name": str(n), "rubric": inner} for n in range(50)]}, look_up)

    assert len(looked_up) == 2


KEYS = st.sampled_from(
    [
        *("criteria", "levels", "labels", "checklist", "parts", "pass_score", "criterion"),
        *("points", "name", "weight", "rubric", "score", "description", "score1_description"),
        *("0", "1", "5"),
    ]
)
FORMS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text("Score 0159:-.\n", max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(FORMS)
def test_any_json_gives_a_usable_rubric_or_a_named_fault(form):
    try:
        scale = read_rubric(form).scale
    except Invalid as error:
        outcome = error.field.startswith("rubric")
    else:
        outcome = scale is None or scale[0] < scale[1]

    assert outcome


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\t"])
def test_typography_does_not_hide_a_texts_levels(space):
    text = f"Is it apt?\rScore{space}−2{space}: No.\rScore{space}10{space}: Yes."
    rubric = read_rubric(text)
    assert (rubric.scale, rubric.text) == ((-2, 10), text)


def test_a_number_in_quotes_is_called_that():
    with pytest.raises(InvalidRubric, match="without quotes, and is the text '4'"):
        read_rubric({"criteria": "Is it apt?", "pass_score": "4"})
