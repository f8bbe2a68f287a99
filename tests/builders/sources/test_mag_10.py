import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import hyperedges, labels, pseudonym, read, write

LINES = ["30,4,100 10", "4 2", "7,30 2"]


@pytest.mark.parametrize("text", ["\n".join(LINES) + "\n", "\ufeff" + "\r\n\r\n".join(LINES[::-1])])
def test_a_line_is_a_node_wherever_it_stands(tmp_path, text):
    write(tmp_path / "in/colored-MAG.txt", text)
    write(
        tmp_path / "in/colored-MAG-description.txt", "From https://example.org: these\n2: WWW\n10: SIGMOD\n"
    )
    source = read(tmp_path, "mag-10", tmp_path / "in")
    first, second, third = map(pseudonym, ["4,30,100", "4", "7,30"])
    assert list(labels(source).items()) == sorted({first: "SIGMOD", second: "WWW", third: "WWW"}.items())
    assert hyperedges(source) == {4: {first, second}, 7: {third}, 30: {first, third}, 100: {first}}


@pytest.mark.parametrize("line", ["1,2", "1,,2 3", "1.5 3", "a 1", "1 2 3"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(HyperbenchError, match="line 2"):
        read(tmp_path, "mag-10", write(tmp_path / "colored-MAG.txt", f"1 1\n{line}\n2 1\n"))


def test_other_files_are_refused(tmp_path):
    with pytest.raises(HyperbenchError, match=r"no records of colored-MAG\.txt"):
        read(tmp_path, "mag-10", write(tmp_path / "other.txt", "1 1\n"))
