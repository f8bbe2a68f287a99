import json
from pathlib import Path

import pytest

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.dispatch import read_submission
from hyperbench.evaluation.result import Result

STORED = sorted(Path(__file__).with_name("stored").glob("*.json"))
"""Results on the synthetic `toy`, as releases wrote them."""


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_released_result_opens_whole(path):
    assert json.loads(path.read_text()).items() <= Result.load(path).to_dict().items()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_may_come_from_a_windows_shell(tmp_path, encoding):
    (tmp_path / "r.json").write_text(STORED[0].read_text(), encoding)
    assert Result.load(tmp_path / "r.json") == Result.load(STORED[0])


@pytest.mark.parametrize("content", [b"", b"[]", b"\x93NUMPY", b"[" * 100_000], ids=range(4))
def test_what_is_no_result_is_refused(tmp_path, content):
    (tmp_path / "r.json").write_bytes(content)
    with pytest.raises(HyperbenchError, match="not a result"):
        Result.load(tmp_path / "r.json")


def test_a_result_is_not_taken_for_embeddings(task):
    with pytest.raises(HyperbenchError, match="is a result"):
        read_submission(STORED[0], task)
