"""What the academic sources share: a node is a paper, and a hyperedge is an author."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hyperbench.building.source import Source
from hyperbench.errors import HyperbenchError
from hyperbench.support.progress import progress
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.options import AbstractOptions, ClassOptions, TextOptions, YearOptions
from hyperbench_builders.steps.text_features import text_features
from hyperbench_builders.steps.workspace import Staging, write_part

OUTSIDE_YEARS = "paper outside the years"
NO_AUTHOR_ID = "author without an id"


def without_addresses(text: str) -> str:
    """SQL: `text` without e-mail addresses. Titles scraped from a paper's first page can hold them."""
    letter = r"a-zA-Z\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"  # \pL takes longer to compile than a block to parse.
    address = rf"(\{{[^{{}}]*\}}|[^\s@]+)@[{letter}\d-]+(\.[{letter}\d-]+)*\.[{letter}]{{2,}}"
    return (
        f"CASE WHEN contains({text}, '@') THEN regexp_replace({text}, '{address}', '', 'g') ELSE {text} END"
    )


def without_names(text: str, names: str) -> str:
    """SQL: `text` without those of `names` that have two words or more, and so can hardly mean anything else.

    An abstract can open with its list of authors, which would put names to the hyperedges.
    """
    found = f"[trim(name) FOR name IN {names} IF contains(trim(name), ' ') AND contains({text}, trim(name))]"
    return f"list_reduce({found}, lambda rest, name: replace(rest, name, ''), {text})"


def one_line(text: str) -> str:
    """SQL: `text` with each run of white space as one space, and none at the ends."""
    return rf"trim(regexp_replace({text}, '[\s\p{{Z}}]+', ' ', 'g'))"


def pseudonym(key: str) -> str:
    """SQL: an id that does not show the text that it is made from."""
    return f"left(sha256({key}), 24)"


def pseudonyms(names: str) -> str:
    """SQL: an id for each name in a list, for sources that know authors by name alone."""
    spelling = "nfc_normalize(trim(replace(name, chr(160), ' ')))"
    return f"[{pseudonym(spelling)} FOR name IN {names} IF trim(name) <> '']"


def inverted_words(index: str) -> str:
    """SQL: the text that a JSON object from word to positions stands for."""
    entries = f"""map_entries(try(from_json({index}, '"MAP(VARCHAR, INTEGER[])"')))"""
    words = f"flatten([[{{'place': place, 'word': e.key}} FOR place IN e.value] FOR e IN {entries}])"
    return f"array_to_string([w.word FOR w IN list_sort({words})], ' ')"


def indexed_words(abstract: str) -> str:
    """SQL: the words of MAG's and AMiner's `{IndexLength, InvertedIndex}`."""
    return inverted_words(f"try(json_extract({abstract}, '$.InvertedIndex'))")


def year_skip(options: YearOptions) -> str:
    """SQL: the `skip` of a paper with a `year`."""
    return f"CASE WHEN NOT {options.in_years()} THEN '{OUTSIDE_YEARS}' END"


def distinct_papers(staging: Staging, table: str, preference: str = "") -> str:
    """A query with one row for each `node` of `table`. Content decides between repeats, never file order."""

    def find_repeats(folder: Path) -> int:
        with progress("Looking for repeated papers", None):
            keys = staging.db.sql(f"SELECT hash(node) AS key FROM {table}").fetchnumpy()["key"]
            keys.sort()
            repeats = np.unique(keys[1:][keys[1:] == keys[:-1]])
        write_part(pa.table({"key": repeats}), folder / "keys.parquet")
        return len(repeats)

    if not staging.stage("repeats", find_repeats):
        return f"SELECT * FROM {table}"
    staging.view("repeats", [staging.folder("repeats") / "keys.parquet"])
    repeated = f"SELECT * FROM {table} SEMI JOIN repeats ON hash(node) = key"
    staging.dropped["repeated paper"] += staging.value(
        f"SELECT count(*) - count(DISTINCT node) FROM ({repeated})"
    )
    order = ", ".join([preference] * bool(preference) + staging.columns(repeated))
    return f"""SELECT * FROM {table} ANTI JOIN repeats ON hash(node) = key UNION ALL
        SELECT * FROM ({repeated}) QUALIFY row_number() OVER (PARTITION BY node ORDER BY {order}) = 1"""


def to_papers(staging: Staging, papers: str, options: TextOptions, incidences: str | None = None) -> Source:
    """`papers` gives `node`, `title`, `label` and optionally `abstract`.

    Without `incidences`, it also gives `authors` and the `record` of `Staging.numbered`.
    """
    if "abstract" in staging.columns(papers):
        papers = f"SELECT * REPLACE ({without_addresses('abstract')} AS abstract) FROM ({papers})"
    if not incidences:
        papers = f"SELECT * RENAME (authors AS hyperedges) FROM ({papers})"
    classes = options if isinstance(options, ClassOptions) else None
    source = to_source(staging, incidences=incidences, nodes=papers, classes=classes)
    require_incidences(source)
    assert isinstance(source.nodes, Path)
    abstracts = options.abstracts if isinstance(options, AbstractOptions) else True
    features = text_features(staging, source.nodes, options.feature_width, abstracts=abstracts)
    return replace(source, features=features, text=source.nodes)


def require_incidences(source: Source) -> None:
    if not source.hypergraph.num_incidences:
        dropped = "; ".join(f"{reason}: {count:,}" for reason, count in source.dropped.items()) or "nothing"
        raise HyperbenchError(
            f"No incidence is left among {source.hypergraph.num_nodes:,} nodes (dropped: {dropped}). "
            "Check that the files belong together and that the options are not too narrow."
        )
