import io

import pyarrow as pa
import pytest

from hyperbench.tables.delimited import read_rows
from hyperbench.tables.dialect import Dialect


def columns(text, dialect, **options):
    return list(read_rows(io.BytesIO(text.encode()), dialect, **options).read_all().to_pydict().values())


def test_chosen_columns_stay_text():
    dialect = Dialect(";", 3, {0: "a", 2: "c"}, skip=1)
    assert columns('title\n007;x;NA\n;y;"1;2"\n', dialect) == [["007", ""], ["NA", "1;2"]]


def test_unquoted_text_keeps_its_quotes():
    assert columns('"a\t1\nb"\t2\n', Dialect("\t", 2, {0: "a"}, quoted=False)) == [['"a', 'b"']]


def test_an_empty_cell_is_not_a_number():
    with pytest.raises(pa.ArrowInvalid):
        columns("1,\n", Dialect(",", 2, {1: "b"}), kind=pa.int64())
