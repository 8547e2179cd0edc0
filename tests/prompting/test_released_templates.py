"""Templates render byte for byte as under 0.1.0, or their cached replies would be lost.

The file's first line holds the values. Each other line is a template, with the output and the
optional variables that 0.1.0 gave for it. Most were generated, to cover its whole language.
"""

import json
from pathlib import Path

import pytest

from gradewell.prompting.templates.renderer import GradeValues
from gradewell.prompting.templates.template import compile_template

RECORDED = Path(__file__).with_name("rendered_by_0_1_0.jsonl")
SYSTEM = {
    "jinja": "{{ instruction ~ response ~ rubric }}",
    "format": "{instruction}{response}{rubric}",
}


@pytest.mark.parametrize("trusted", [False, True])
def test_templates_render_as_they_did(trusted):
    values, *cases = map(json.loads, RECORDED.read_bytes().splitlines())
    values |= {"tools": "TOOLS", "conversation": [], "rubrics": []}  # 0.1.0 had none of these.
    assert len(cases) > 400
    for case in cases:
        source, syntax = case["source"], case["syntax"]
        template = compile_template(
            source, mode="absolute", syntax=syntax, system=SYSTEM[syntax], trusted=trusted
        )
        [rendered] = template.render([GradeValues(values, [{}])])
        optional = sorted(template.variables - {"instruction", "response", "rubric"})
        assert (rendered.user, optional) == (case["output"], case["variables"]), source
