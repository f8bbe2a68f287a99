import io
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hyperbench_builders.readers.containers import Member
from hyperbench_builders.readers.json_records import ANY, JsonRecords

RECORDS = JsonRecords({"a": ANY, "b": {"c": ANY}, "d": [{"c": ANY}]})
TEXT = st.text() | st.text('"\\{}[],:\n NumberInt()é😀', max_size=80)
KEYS = st.sampled_from(["a", "b", "c", "d", "e", "aa", ""])
VALUES = st.recursive(
    st.none() | st.integers() | st.booleans() | TEXT,
    lambda inner: st.lists(inner, max_size=9) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)
OBJECTS = st.dictionaries(
    KEYS, VALUES | st.dictionaries(KEYS, TEXT) | st.lists(st.fixed_dictionaries({"c": TEXT}))
)
LAYOUTS = [
    lambda objects: "\r\n".join(map(json.dumps, objects)),
    lambda objects: json.dumps(objects, ensure_ascii=False),
    lambda objects: json.dumps(objects, indent=2) + "\n\n",
    lambda objects: json.dumps(objects, indent=0),
    lambda objects: "[\n" + "\n,".join(map(json.dumps, objects)) + "\n]",
    lambda objects: "[\n" + ",\r\n".join(map(json.dumps, objects)) + "]\n",
]


def parse(text, size=1 << 16):
    member = Member("x", io.BufferedReader(io.BytesIO(text.encode())))
    blocks = [work(data) for data, work in RECORDS(member, size)]
    return [doc for block in blocks for doc in block.rows["doc"].to_pylist()], sum(
        len(b.rejected) for b in blocks
    )


def scalar(value, *keys):
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or isinstance(value, list | dict):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).strip(" ") or None


def same(text, value):
    return (json.loads(text) if isinstance(value, list | dict) else text) == value


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=15)
@given(st.lists(OBJECTS, min_size=1, max_size=4), st.integers(1, 300))
@example([{"d": [{"c": "x"}] * 99, "e": {'"': ["\\"]}}], 1)
@example([{"a": None, "b": [["\U00010000" * 7]]}, {}], 1)
@example([{}, {"a": [{"c": ""}]}], 1)
def test_values_equal_the_standard_parser(layout, objects, size):
    rows, rejected = parse(layout(objects), size)
    assert rejected == 0
    for row, value in zip(rows, objects, strict=True):
        assert same(row["a"], scalar(value, "a"))
        assert same(row["b"]["c"], scalar(value, "b", "c"))
        items = value["d"] if isinstance(value.get("d"), list) else []
        assert all(same(found["c"], scalar(item, "c")) for found, item in zip(row["d"], items, strict=True))


@settings(max_examples=25)
@given(OBJECTS, st.data())
def test_no_prefix_of_a_record_is_accepted(value, data):
    text = json.dumps(value)
    rows, rejected = parse(text[: data.draw(st.integers(1, len(text) - 1))] + '\n{"a": 1}\n')
    assert ([row["a"] for row in rows], rejected) == (["1"], 1)


@pytest.mark.parametrize(
    "text",
    [
        *('{"a" 1}', "{a:1}", '{"a":[1}}', '{"a":1}{"a":2}', '{"a":x}', '{"a":NumberInt(x)}'),
        *('{"a":nope}', '{"z":tru3}', '{"z":1.2.3}'),
    ],
)
def test_bad_grammar_is_rejected(text):
    assert parse(text) == ([], 1)


def test_number_wrappers_and_lone_surrogates():
    lines = [
        '{"a": NumberInt(7)}',
        r'{"a": "\": NumberInt(7)", "z": [NumberInt(-1)]}',
        r'{"a": "NumberInt(7) \ud83d \ud83d\ude00 \\ud83d \uDE00"}',
    ]
    rows, rejected = parse("\n".join(lines))
    assert rejected == 0
    assert [row["a"] for row in rows] == ["7", '": NumberInt(7)', "NumberInt(7) \ufffd 😀 \\ud83d \ufffd"]
