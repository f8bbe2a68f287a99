from pathlib import Path

import pytest

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.readers.dispatch import as_submission
from hyperbench.evaluation.result import Result

STORED = Path(__file__).parents[1] / "stored" / "result-0.1.0.json"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_may_come_from_a_windows_shell(tmp_path, encoding):
    (tmp_path / "r.json").write_text(STORED.read_text(), encoding)
    assert Result.load(tmp_path / "r.json") == Result.load(STORED)


@pytest.mark.parametrize("content", [b"", b"[]", b"\x93NUMPY", b"[" * 100_000], ids=range(4))
def test_what_is_no_result_is_refused(tmp_path, content):
    (tmp_path / "r.json").write_bytes(content)
    with pytest.raises(HyperbenchError, match="not a result"):
        Result.load(tmp_path / "r.json")


def test_a_result_is_not_taken_for_embeddings(task):
    with pytest.raises(HyperbenchError, match="is a result"):
        as_submission(STORED, task)
