import csv
import gzip
import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperbench.errors import HyperbenchError
from hyperbench.tables.reader import open_table

CLEAN = "node,x,y\n007,0.5,-1.25\n7,2,3e-2\nNA,1,0\n"


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = open_table(path, ["node"], **options)
    key = table.column("node")
    with tempfile.TemporaryFile() as file:
        values, ids = table.matrix([at for at in range(len(table.names)) if at != key], key, file)
    return ids.to_pylist(), values.astype(float).round(4).tolist()


VARIANTS = {
    "clean": CLEAN,
    **{repr(separator): CLEAN.replace(",", separator) for separator in ";\t| "},
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("node,x", " NODE ,X"),
    "commented header": "# " + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n7", "\n\n,,\n  \n7") + ",,\n",
    "title": "Nodes, as of May\n\n" + CLEAN,
    "padded title": "My export,,\n,,\n" + CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'node,x,y\n007,"0,5","-1,25"\n7,2,3e-2\nNA,1,0\n',
    "spaces": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "no last newline": CLEAN.strip(),
    "joined files": CLEAN.replace("\nNA", "\nNode,X,Y\nNA"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_ways_of_saving_give_the_same_table(tmp_path, variant):
    found = read(tmp_path / "t.csv", VARIANTS[variant])
    assert found == (["007", "7", "NA"], [[0.5, -1.25], [2, 0.03], [1, 0]])


def test_gzip(tmp_path):
    assert read(tmp_path / "t.csv.gz", gzip.compress(CLEAN.encode())) == read(tmp_path / "t.csv", CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n \n", "is empty"),
        ("node,x\n", "no rows"),
        ("vertex,x\na,1\n", "names the columns 'node'.*'vertex'"),
        ("node,node\na,1\n", "two columns named"),
        ("node x\n1 a 1\n2 b 2\n", "a cell for each column"),
        (CLEAN + "b,1\n", "2 cells instead of 3 in the row 'b,1'"),
        (CLEAN + "b,1,many\n", "'many' in column 'y'"),
        (CLEAN + "b,+1,1e\nc,1,1\n", "'1e' in column 'y'"),
        (CLEAN + "b,,1\n", "'' in column 'x'"),
        (CLEAN + 'b,1,"2\nc,3,4\n', "quote"),
        ("node;x\na;1,234\nb;12,500\n", "decimals or thousands"),
        ("node;x\na;1,5\nb;1.234\n", "mixes commas and points"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN + "a,1,1\n" * 9000 + "é,1,1\n").encode("latin-1"), "not UTF-8"),
        (b"PAR1 and no more", "damaged"),
        ("1," * 40_000, "limit is 32,768"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_table_names_its_cause(tmp_path, content, cause):
    with pytest.raises(HyperbenchError, match=cause):
        read(tmp_path / "t.csv", content)


def test_a_cut_gzip_file_is_refused(tmp_path):
    rows = "".join(f"{row},{row}\n" for row in range(50_000))
    with pytest.raises(HyperbenchError, match="damaged"):
        read(tmp_path / "t.csv.gz", gzip.compress(f"node,x\n{rows}".encode())[:-999])


def test_parquet_ids_kept_in_pandas_metadata_or_as_floats(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(1, -1, -1, name="node")).to_parquet(path)
    assert read(path) == (["1", "0"], [[1], [2]])
    pd.DataFrame({"Node": [1e15, np.nan], "x": [[1, 2], [3, 4]]}).to_parquet(path)
    assert read(path) == (["1000000000000000", None], [[1, 2], [3, 4]])


ids = st.text('ab07é ,;"\t|', min_size=1, max_size=5).map(str.strip).filter(bool)


@given(st.lists(st.tuples(ids, st.integers(-999, 999)), min_size=1, max_size=9), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("node", "x"), *rows])
    assert read(path) == ([name for name, _ in rows], [[value] for _, value in rows])
