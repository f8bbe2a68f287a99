import json
from pathlib import Path

import pytest

from hyperbench.errors import HyperbenchError
from hyperbench.evaluation.reading import read_submission
from hyperbench.evaluation.result import Result

STORED = sorted(Path(__file__).with_name("stored").glob("*.json"))
"""Results on the synthetic `toy`, as releases wrote them."""


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_released_result_opens_whole(path):
    assert json.loads(path.read_text()).items() <= Result.load(path).to_dict().items()


def test_a_result_is_not_taken_for_embeddings(task):
    with pytest.raises(HyperbenchError, match="is a result"):
        read_submission(STORED[0], task)
