"""Our strict JSON reader agrees with the standard one on all that it accepts."""

import json

from hypothesis import given
from hypothesis import strategies as st

from placement.model.json_text import parse_json
from tests.fuzz.mutation import spoil_bytes, spoiled, value_or_refusal

DEPTH = 32
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=10)


@given(documents, st.booleans())
def test_a_document_survives_being_written(document, is_escaped):
    assert parse_json(json.dumps(document, ensure_ascii=is_escaped).encode(), DEPTH) == document


@given(spoiled(['{"a": [1, -2.50, 3e2, true, null], "é\\n": {"b": "\\ud83d\\ude00", "c": []}}'.encode()], spoil_bytes))
def test_spoiled_text(data):
    if (document := value_or_refusal(parse_json, data, DEPTH)) is not None:
        assert document == json.loads(data)
