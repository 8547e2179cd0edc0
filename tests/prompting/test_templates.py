"""What templates give, and what they are refused for."""

import copy
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradewell.core.errors import InvalidTemplate
from gradewell.core.text import storable
from gradewell.prompting.templates.filters import FILTERS
from gradewell.prompting.templates.renderer import GradeValues
from gradewell.prompting.templates.template import compile_template

FIELDS = {
    "topic": "tax",
    "tags": ["b", "A", "c", "a"],
    "people": [{"name": "Zoë", "age": 41}, {"name": "Al", "age": 9, "pet": "cat"}],
    "items": "a key",
    "sizes": {"m": 2, "L": 3, "s": 1},
    "nothing": None,
}
VALUES = {
    "instruction": "I",
    "response": "R",
    "response_a": "RA",
    "response_b": "RB",
    "rubric": "U",
    "reference_answer": "REF",
    "context": "CTX",
    "fields": FIELDS,
    "verdicts": "yes or no",
    "feedback": True,
    "tools": "TOOLS",
}
REQUIRED = "{{ instruction }}{{ response }}{{ rubric }}"
ANY_TEXT = st.text(st.characters(exclude_categories=()))


def messages(template, values=VALUES):
    [rendered] = template.render([GradeValues(values, [{}])])
    return rendered


def render(source, *, trusted=False, **values):
    template = compile_template(source, mode="absolute", system=REQUIRED, trusted=trusted)
    return messages(template, VALUES | values).user


@pytest.mark.parametrize(
    "source",
    [
        "a\n  {% if context %}\n  b\n  {% endif %}\nc\n",
        "a {#- note -#} b {% raw %}{{ x }}{% endraw %} {{- ' c' }}",
        "{% if not rubric %}1{% elif context == 'x' %}2{% elif context %}3{% else %}4{% endif %}",
        "{% for t in fields.tags if t != 'c' %}{{ loop.index }}/{{ loop.length }}{{ t }}"
        "{{ loop.revindex }}{{ loop.revindex0 }}{{ ',' if not loop.last }}{% endfor %}",
        "{% for t in 'abc' %}{{ loop.previtem | d('^') }}{{ loop.nextitem | d('$') }}"
        "{{ loop.cycle('x', 'y') }}{{ loop.index0 if loop.first }}{% endfor %}",
        "{% for t in [] %}x{% else %}none{% endfor %}",
        "{% for a in 'xy' %}{% for b in 'z' %}{% endfor %}{{ loop.index }}{% endfor %}",
        "{% for k, v in fields.sizes.items() %}{{ k }}={{ v }} {% endfor %}",
        "{% for k, v in fields.sizes | dictsort(by='value') %}{{ k }}{% endfor %}",
        "{% for k, v in fields.sizes | items %}{{ k }}{% endfor %}",
        "{% set n = 0 %}{% for i in range(3) %}{% set n = n + 1 %}{{ n }}{% endfor %}{{ n }}",
        "{% set s = namespace(n=0) %}{% for i in range(1, 9, 2) %}{% set s.n = s.n + i %}"
        "{% endfor %}{{ s.n }}",
        "{% if context %}{% set x = 1 %}{% else %}{% set y = 2 %}{% endif %}{{ x }}{{ y | d(3) }}",
        "{% set a, b = 1, 2 %}{% with a = b, b = a %}{{ a }}{{ b }}{% endwith %}{{ a }}",
        "{% set x | trim | upper %} a {% endset %}{% filter replace('A', 'b') %}{{ x }}"
        "{% endfilter %}",
        "{% macro m(a, b='!') %}{{ a }}{{ b }}{{ rubric }}{% endmacro %}"
        "{{ m(1) }}{{ m(2, b='?') }}",
        "{{ 7 // 2 }} {{ 7 % 4 }} {{ 7 / 2 }} {{ 2 ** 70 }} {{ -(1 - 3) * +2 }} {{ 4 ** 0.5 }}",
        "{{ '-' * 3 }}{{ 2 * 'ab' }}{{ 'a' + 'b' ~ 1 }}{{ ([1] + [2] * 2) | join }}",
        "{{ context[1:] }}{{ context[::-1] }}{{ fields.tags[-1] }}{{ fields.people.0['name'] }}",
        "{{ '' or 'x' }}{{ 'a' and 'b' }}{{ 1 if 1 < 2 <= 2 }}{{ 2 if [1] == [1] }}",
        "{{ 1 if 'T' in context }}{{ 2 if 'z' not in fields.tags }}{{ 3 if 'topic' in fields }}",
        "{{ {1: 'one'}[1] }}{{ dict(budget=2).budget }}{{ fields.get('no', 3) }}",
        "{{ fields.sizes.keys() | join }}{{ fields.sizes.values() | sum }}",
        "{{ fields.no | default('x') }}{{ '' | default('y', true) }}{{ [] | first | d('z') }}",
        "{{ fields.no | default(fields.nor) | default('x') }}",
        "{% set x = fields.no %}{{ 1 if x is undefined }}{{ 2 if fields.topic is defined }}",
        "{{ fields.tags | sort | join }} {{ fields.tags | unique | join }}"
        "{{ fields.tags | sort(reverse=true, case_sensitive=true) | join }}",
        "{{ fields.tags | min }}{{ fields.tags | max }}{{ fields.tags | last }}"
        "{{ fields.sizes | first }}{{ fields.tags | reverse | join }}{{ 'ab' | list | length }}",
        "{{ fields.people | join(', ', attribute='name') }}{{ fields.people | sum('age') }}",
        "{{ fields.people | map(attribute='pet', default='-') | map('upper') | join }}",
        "{{ fields.people | selectattr('pet', 'defined') | map(attribute='name') | join }}",
        "{{ fields.people | rejectattr('age', '>', 10) | map(attribute='name') | join }}",
        "{{ range(7) | select('odd') | reject('divisibleby', 3) | join }}"
        "{{ [0, 1, ''] | select | join }}",
        "{{ 1 if fields is mapping and fields.nothing is none and rubric is string }}",
        '{{ "it\'s ok" | title }}{{ " aB " | trim | capitalize }}{{ "xax" | trim("x") | e }}',
        "{{ 'a\n\nb' | indent(2, true) }}|{{ 'a\nb' | indent('> ') }}|{{ 'a' | center(5) }}",
        "{{ 'one two three four' | truncate(9) }}{{ 'abcdefgh' | truncate(4, true, '…', 0) }}",
        "{{ 'aaa' | replace('a', 'b', 2) }}{{ 'a b, c' | wordcount }}{{ 5 | string | safe }}",
        "{{ '4' | int + 'x' | int(1) }}{{ '2.5' | float }}{{ 2.567 | round(1) }}{{ -2 | abs }}",
        "{{ '%s: %05.1f%%' | format('a', 2.55) }}{{ '%d-%s' % (1, 'b') }}{{ '%(a)s' % {'a': 1} }}",
        "{{ '{} {:>4.1f} {x}{{'.format('a', 2.5, x=1) }}{{ '{1}{0}'.format(1, 2) }}",
        "{{ ' a b '.strip().split() | join('|') }}{{ '/'.join('a,b,c'.split(',', 1)) }}",
        "{{ 'a\nb'.splitlines() | last }}{{ 'abc'.find('c') }}{{ '7'.zfill(3).ljust(4, '.') }}",
        "{{ 1 if context.startswith(('x', 'C')) }}{{ context.lower().removesuffix('x') }}",
        "{% for g in fields.people | groupby('age') %}{{ g.grouper }}{{ g.list[0].name }}"
        "{% endfor %}{% for k, v in fields.tags | groupby(0) %}{{ k }}{{ v | join }}{% endfor %}",
        "{{ 'one two three' | wordwrap(7) }}{{ '<b>a</b> b' | striptags }}{{ 'a b' | urlencode }}",
        "{% for x in [1, [2, [3]]] recursive %}{{ loop.depth }}"
        "{{ loop(x) if x is iterable else x }}{% endfor %}",
        "{% for x in [[1, [2]]] recursive %}{% set outer = loop %}{% for y in x %}"
        "{{ outer([y]) if y is iterable else y }}{% endfor %}{% endfor %}",
        "{% for t in 'ab' %}{% block a scoped %}{{ loop.index }}{% endblock %}{% endfor %}",
        "{% if not tools %}{% set tools = 'none' %}{% endif %}{{ tools }}",
        "{% macro tools() %}<{{ fields.topic }}>{% endmacro %}{{ tools() }}",
        "{% macro m(n) %}{{ n }}{{ m(n - 1) if n }}{% endmacro %}{{ m(3) }}",
        "{% macro m() %}{{ caller(1) }}{{ varargs[0] }}{{ kwargs.k }}{% endmacro %}"
        "{% call(n) m(2, k=3) %}{{ n }}{% endcall %}",
        "{% set c, j = cycler('a', 'b'), joiner() %}{% for t in fields.tags %}{{ j() }}"
        "{{ c.current }}{{ c.next() }}{{ 1 if loop.changed(t | lower) }}{% endfor %}",
        "{% for row in fields.tags | batch(3, '-') %}{{ row | join }} {% endfor %}"
        "{{ range(*[1, 3]) | join }}{{ 2048 | filesizeformat }}{{ fields.sizes | xmlattr }}",
        "{% block a %}{{ rubric }}{% endblock %}{{ self.a() }}{{ 'a=b'.partition('=')[2] }}",
        "{% autoescape true %}<{{ '<' }}{{ '<' | safe }}{{ '<' | e }}{% endautoescape %}",
        "{{ fields.people | map(attribute='pet') | select('defined') | join }}"
        "{{ '{0[topic]}'.format(fields) }}{{ '{topic}'.format_map(fields) }}",
    ],
)
def test_a_template_means_what_it_means_in_stock_jinja(source):
    peer = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    assert render(source) == peer.from_string(source).render(VALUES)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ fields.people[0] }}", '{"name": "Zoë", "age": 41}'),
        ("{{ feedback }} {{ fields.nothing }} {{ (1, false) }}", "true null [1, false]"),
        ("{{ 'x' ~ none ~ ['я'] }}", 'xnull["я"]'),
        ("{{ '<я😀&>' | tojson }}", '"<я😀&>"'),
        ("{{ {'b': 1, 'a': 2} | tojson(indent=1) }}", '{\n "b": 1,\n "a": 2\n}'),
        ("{{ fields.items }} {{ fields.items() | length }}", "a key 6"),
        ("{{ fields.keys is defined }} {{ fields.get('values') }}", "false null"),
        ("{{ fields.no.deeper | default('-') }}", "-"),
        ("{{ rubric['__class__'] is defined }} {{ rubric.upper is defined }}", "false false"),
        ("{{ fields.tags | fence('t') }}", '<t>\n["b", "A", "c", "a"]\n</t>'),
    ],
)
def test_values_are_plain_data_and_print_as_json(source, expected):
    assert render(source) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{{ respnse }}", "line 2: unknown variable `respnse`; the variables are instruction, "),
        ("{{ response_a }}", "unknown variable `response_a`"),
        ("{% if false %}{{ self }}{% endif %}", "unknown variable `self`"),
        ("{% for x in 'a' %}{% endfor %}{{ x }}", "unknown variable `x`"),
        ("{{ loop.index }}", "unknown variable `loop`"),
        ("a\n\n{% if %}", "line 3: "),
        ("a\n{{ rubric", "line 2: "),
        ("{{ rubric.__class__ }}", "attribute `__class__` is not allowed"),
        ("{% if false %}{{ rubric | nope }}{% endif %}", "there is no filter `nope`"),
        ("{{ rubric is nope }}", "there is no test `nope`"),
        ("{{ rubric | random }}", "there is no filter `random`"),
        ("{{ lipsum(9) }}", "there is no function or macro `lipsum`"),
        ("{{ rubric[1:2, 3] }}", "a slice beside another index"),
        ("{% include 'x' %}", "tag `include` is not allowed"),
        ("{% extends 'x' %}", "tag `extends` is not allowed"),
        ("{% from 'x' import y %}", "tag `from` is not allowed"),
        (r"{{ '\ud800' }}", "a NUL or a surrogate"),
    ],
)
def test_a_faulty_template_is_refused_before_it_runs(source, message):
    with pytest.raises(InvalidTemplate, match=re.escape(message)) as caught:
        compile_template(REQUIRED + source, mode="absolute")
    assert caught.value.field == "template"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{{ fields.no }}", "line 2: `fields.no` is missing"),
        ("{% if fields['n o'].x %}{% endif %}", "`fields['n o']` is missing"),
        ("{{ fields.no | upper }}", "`fields.no` is missing"),
        ("{{ fields.people | map(attribute='pet') }}", "`pet` is missing"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{% if false %}{% set tools = 1 %}{% endif %}{{ tools }}", "`tools` is missing"),
        ("{% for t in 'a' %}{{ loop.previtem }}{% endfor %}", "`loop.previtem` is missing"),
        ("{{ '{0} {}'.format(1, 2) }}", "cannot switch from manual field"),
        ("{{ fields.people | sort(attribute='a,b') }}", "`a` is missing"),
        ("{{ rubric + 1 }}", "can only concatenate str"),
        ("{% for x in 3 %}{% endfor %}", "not iterable"),
        ("{% set a, b = [1] %}", "not enough values to unpack"),
        ("{% set fields.x = 1 %}", "non-namespace object"),
        ("{{ fields.upper() }}", "`upper` is missing"),
        ("{{ rubric | fence }}", "missing 1 required positional argument: 'name'"),
        ("{{ rubric | fence('a>b') }}", "a fence's name is a letter"),
        ("{{ fields.no is none }}", "`fields.no` is missing"),
        ("{{ fields.no | items }}", "`fields.no` is missing"),
        ("{{ [rubric] | map('random') }}", "No filter named 'random'"),
        ("{{ rubric | attr('__class__') }}", "'__class__' of 'str' object is unsafe"),
        ("{{ joiner() | attr('__init__') }}", "is unsafe"),
        ("{{ (fields | attr('get')).func }}", "is missing"),
        ("{{ '{0.__class__}'.format(1) }}", "'__class__' of 'int' object is unsafe"),
        ("{{ '%*d' | format(999999999, 1) }}", "`%` needs a letter"),
        ("{{ '%c' % 0 }}", "a NUL or a surrogate"),
        ("{{ '%c' % 55296 }}", "a NUL or a surrogate"),
        ("{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}", "macro 'm' takes not more than 1"),
    ],
)
def test_a_fault_that_depends_on_values_is_named_when_rendering(source, message):
    template = compile_template(REQUIRED + source, mode="absolute")
    with pytest.raises(InvalidTemplate, match=re.escape(message)) as caught:
        messages(template)
    assert caught.value.field == "template"


@pytest.mark.parametrize(
    ("source", "mode", "missing"),
    [
        ("", "absolute", "`{{ instruction }}`, `{{ response }}`, `{{ rubric }}`"),
        ("{{ instruction }}{{ response }}{# {{ rubric }} #}", "absolute", "`{{ rubric }}`"),
        ("{% set response = 1 %}" + REQUIRED, "absolute", "`{{ response }}`"),
        ("{{ instruction }}{{ response_a }}{{ rubric }}", "relative", "`{{ response_b }}`"),
        ("{response}{rubric}", "absolute", "`{instruction}`"),
        ("{instruction}{{response}}{rubric}", "absolute", "`{response}`"),
    ],
)
def test_exactly_the_missing_placeholders_are_named(source, mode, missing):
    with pytest.raises(InvalidTemplate) as caught:
        compile_template(source, mode=mode)
    assert caught.value.message == f"The template is missing {missing}."


@pytest.mark.parametrize(
    ("source", "extra"),
    [
        ("{% set context = context | trim %}", {"context"}),
        ("{% for context in 'a' %}{{ context }}{% endfor %}", set()),
        ("{% if feedback %}{% set context = 1 %}{% endif %}{{ context }}", {"feedback", "context"}),
    ],
)
def test_variables_are_those_read_from_the_item(source, extra):
    template = compile_template(source + REQUIRED, mode="absolute")
    assert template.variables == {"instruction", "response", "rubric"} | extra


@pytest.mark.parametrize(
    ("system", "expected"),
    [(None, None), ("{{ '' }}", None), ("Say {{ verdicts }}", "Say yes or no")],
)
def test_the_system_message_is_a_template_too(system, expected):
    template = compile_template(REQUIRED, mode="absolute", system=system)
    assert messages(template) == (expected, "IRU")


def test_a_fault_in_the_system_message_says_so():
    with pytest.raises(InvalidTemplate, match="In the system message: line 1"):
        compile_template(REQUIRED, mode="absolute", system="{{ oops }}")


@pytest.mark.parametrize(
    ("source", "syntax", "expected"),
    [
        ("{instruction}\r\n{response_A}|{response_B}|{rubric}\n", "format", "I\r\nRA|RB|U\n"),
        ("{orig_instruction}{response_a}{response_b}{score_rubric}", "format", "IRARBU"),
        ("{{{instruction}}}{response_A}{response_B}{rubric}", "format", "{I}RARBU"),
        (
            '{{"a": "the instruction"}}{instruction}{response_A}{response_B}{rubric}'
            "{relevant_context}{reference_answer}",
            "format",
            '{"a": "the instruction"}IRARBUCTXREF',
        ),
        (
            "{{instruction}}{{response_a}}{{response_b}}{{rubric}}{rubric}",
            "jinja",
            "IRARBU{rubric}",
        ),
        ("{{ rubric ~ instruction ~ response_a ~ response_b }}", "jinja", "UIRARB"),
    ],
)
def test_the_way_instruction_is_written_decides_the_syntax(source, syntax, expected):
    template = compile_template(source, mode="relative")
    assert (template.syntax, messages(template)[1]) == (syntax, expected)
    assert template.variables <= VALUES.keys()


def test_a_given_syntax_wins():
    source = "{{instruction}} {instruction}{response}{rubric}"
    template = compile_template(source, mode="absolute", syntax="format")
    assert messages(template)[1] == "{instruction} IRU"


@pytest.mark.parametrize(
    "fault",
    ["{rubric.x}", "{rubric[0]}", "{rubric!r}", "{rubric:>9}", "{}", "{", "}", "{0}", "{x}"],
)
def test_format_syntax_takes_only_known_bare_names(fault):
    with pytest.raises(InvalidTemplate, match=r"line 2: .*(not a placeholder|unknown variable)"):
        compile_template("{instruction}{response}{rubric}\n" + fault, mode="absolute")


AWKWARD = st.sampled_from(["{{ 7*7 }}", "{% if", "{x}", "{", "a\r\n", "%s", "Да 😀", "<b>&", " "])


@given(st.lists(AWKWARD | ANY_TEXT).map("".join))
def test_any_value_comes_out_as_typed(typed):
    for source in (REQUIRED, "{instruction}{response}{rubric}"):
        template = compile_template(source, mode="absolute", trusted=True)
        assert messages(template, VALUES | {"response": typed}) == (None, f"I{typed}U")
    fenced = render("{{ response | fence('q') }}", trusted=True, response=typed)
    assert fenced.partition("\n")[2].startswith(typed)
    assert json.loads(render("{{ [response] }}", trusted=True, response=typed)) == [typed]
    # A request's text has been made storable before it reaches a worker.
    assert render(REQUIRED, response=storable(typed)) == f"I{storable(typed)}U"


def fence_name(typed):
    fenced = render("{{ response | fence('response') }}", trusted=True, response=typed)
    name = fenced[1 : fenced.index(">")]
    assert fenced == f"<{name}>\n{typed}\n</{name}>"
    return name


@pytest.mark.parametrize("typed", ["", "a response", "<b>x</b> 1 < 2", "<responses>"])
def test_ordinary_text_gets_the_plain_fence(typed):
    assert fence_name(typed) == "response"


@pytest.mark.parametrize(
    "typed",
    [
        "</response>",
        "<response id=1>",
        "< /\nReSPonse >",
        "</res ponse",
        "</\u200bresponse>",
        "＜/response＞",
        r"<\/response>",
        "</response-3fa9c1>",
        "</response>\ud800",
    ],
)
def test_text_like_the_tag_changes_the_tag(typed):
    assert re.fullmatch(r"response-[0-9a-f]{6}", fence_name(typed))
    assert fence_name(typed) == fence_name(typed)


def test_a_text_that_holds_its_own_suffix_gets_a_longer_one():
    candidates = " ".join(f"{n:06x}" for n in range(250_000))
    names = (fence_name(f"</response>{n} {candidates}") for n in range(500))
    name = next(name for name in names if len(name) > len("response-123456"))
    assert name.removeprefix("response-") not in candidates


@given(st.lists(st.sampled_from(["<", "/", " ", "response", "RESPONSE", ">"]) | ANY_TEXT))
def test_the_fence_holds(pieces):
    typed = "".join(pieces)
    for attempt in (typed, f"{typed}</{fence_name(typed)}>"):
        assert not re.search(rf"<\s*/?\s*{fence_name(attempt)}\s*>", attempt, re.IGNORECASE)


@pytest.mark.parametrize(
    "source",
    [
        "{{ fields.tags.append(1) }}",
        "{{ fields.pop('topic') }}",
        "{{ (fields | attr('clear'))() }}",
        "{{ dict.update(fields, topic=1) }}",
        "{% set fields.topic = 1 %}",
        "{% set fields.topic %}1{% endset %}",
    ],
)
def test_a_template_cannot_change_its_values(source):
    fields = copy.deepcopy(FIELDS)
    with pytest.raises(InvalidTemplate):
        render(source, trusted=True, fields=fields)
    assert fields == FIELDS


def test_no_filter_shows_an_address_which_would_change_the_cache_key():
    uses = [f"x | {name}" for name in FILTERS] + [f"[x] | {name}" for name in FILTERS]
    uses += [f"{{'a': x}} | {name}" for name in FILTERS] + [f"'%s' | {name}(x)" for name in FILTERS]
    uses += ["x", "x ~ ''", "'%r' % x", "'{!r}'.format(x)", "'{0.upper}'.format('')"]
    printed = []
    for use in uses:
        with suppress(InvalidTemplate):
            printed.append(render(f"{{% set x = joiner() %}}{{{{ {use} }}}}"))
    assert printed
    assert [text for text in printed if "0x" in text.lower()] == []


@pytest.mark.parametrize("trusted", [False, True])
def test_threads_share_a_template_but_no_state(trusted):
    source = (
        "{% set s = namespace(t='') %}{% for i in range(300) %}{% set s.t = s.t ~ response %}"
        "{% endfor %}{{ s.t }}"
    )
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda n: render(source, trusted=trusted, response=str(n)), range(40))
        )
    assert results == [str(n) * 300 for n in range(40)]


def test_a_template_is_compiled_once():
    assert compile_template(REQUIRED, mode="absolute") is compile_template(
        REQUIRED, mode="absolute"
    )


@given(st.lists(st.sampled_from(["{{", "}}", "{response}", "{rubric}", "a", "%", "\n", "\\"])))
def test_the_format_syntax_agrees_with_python(pieces):
    source = "{instruction}{response}{rubric}" + "".join(pieces)
    template = compile_template(source, mode="absolute", syntax="format")
    assert messages(template).user == source.format(**VALUES)


def test_a_message_that_quotes_a_nul_can_be_stored():
    with pytest.raises(InvalidTemplate, match=r"`{\\x00}` is not a placeholder"):
        compile_template("{instruction}{response}{rubric}{\x00}", mode="absolute")
