from datetime import timedelta
from email.utils import format_datetime

import pytest

from gradewell.core.ids import now
from gradewell.judge.failures import from_error


def body(message="", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "sent", "code"),
    [
        (429, body(code="slow_down"), "judge_rate_limited"),
        (429, body(code="project_spend_limit_exceeded"), "judge_no_credit"),
        (429, body("Request too large for this model per minute"), "context_exceeded"),
        (400, body("Your credit balance is too low"), "judge_no_credit"),
        (400, body("prompt is too long: 300000 tokens"), "context_exceeded"),
        (400, [body("The input exceeds the maximum number of tokens")], "context_exceeded"),
        (400, {"message": "This model's maximum context length is 4096"}, "context_exceeded"),
        (400, [body("API key not valid.")], "judge_unauthorized"),
        (403, body("Your input was flagged by moderation"), "judge_refused"),
        (200, body("Slow down", code=429), "judge_rate_limited"),
        (404, {"error": "model 'x' not found"}, "judge_not_found"),
        (308, "", "judge_not_found"),
        (502, "<html>Bad gateway</html>", "judge_unavailable"),
        (504, None, "judge_timeout"),
        (422, [], "judge_rejected_request"),
    ],
)
def test_each_providers_error_has_its_code(status, sent, code):
    assert from_error(status, sent, {}).code == code


@pytest.mark.parametrize(
    ("headers", "delay"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_the_delay_is_read_in_every_form(headers, delay):
    assert from_error(429, {}, headers).delay == delay


def test_a_date_is_a_delay_from_now():
    headers = {"retry-after": format_datetime(now() + timedelta(days=1), usegmt=True)}

    assert from_error(429, {}, headers).delay == pytest.approx(86400, rel=0.01)
