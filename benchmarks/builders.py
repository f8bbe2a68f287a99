"""Parsing and id mapping of generated AMiner and MAG dumps, against plain scripts with dictionaries.

    python benchmarks/builders.py --papers 1000000 10000000

Both sides start from the same files and end with the same hypergraph, labels, titles and source ids; their
counts are compared. Each runs in a process of its own, whose peak resident memory is shown. The dumps are
synthetic, and take about 1.5 kB (aminer) and 0.6 kB (mag) of disk a paper.
"""

import argparse
import csv
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from hyperbench.building.source import Job
from hyperbench.datasets.build import parse_memory
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.plugins import load_plugin

SIDES = {"ours": "hyperbench", "features": "hyperbench, with features", "plain": "plain script"}


def generate(source: str, papers: int, folder: Path) -> None:
    """Papers in no order of id, with 1 to 5 authors each; authors and words have skewed frequencies."""
    db = duckdb.connect(config={"preserve_insertion_order": False, "temp_directory": str(folder / ".spill")})
    db.execute(f"""
        SET enable_progress_bar = false;
        CREATE MACRO skewed(key, bound) AS floor(pow(hash(key) % 1000000007 / 1000000007, 3) * bound)::BIGINT;
        CREATE MACRO hex_id(key) AS printf('53e99784%016x', hash(key));
        CREATE MACRO words(key, n) AS array_to_string(
            list_transform(range(n), lambda j: 'w' || to_base(50000 + skewed(key * 200 + j, 50000), 26)), ' '
        );
        CREATE TABLE phrases AS SELECT range AS phrase, words(range, 6) AS start,
            words(-range, 75) AS abstract, list_transform(range(8), lambda j: hex_id(range * 8 + j)) AS cited
            FROM range(20011);
        CREATE TABLE counter AS SELECT range AS i FROM range({papers});
        CREATE VIEW numbers AS SELECT i, i * 2654435761 % 4294967291 AS id, 1970 + hash(i) % 53 AS year,
            skewed(i, 900) AS venue, list_transform(range(1 + (hash(i, 1) % 5)::INTEGER),
                lambda j: skewed(i * 8 + j + 1, {papers})) AS authors FROM counter;
        CREATE VIEW papers AS SELECT *, start || ' ' || words(i, 4) || if(i % 20 = 0, ' "é"', '') AS title
            FROM numbers JOIN phrases ON phrase = i % 20011;
    """)
    if source == "aminer":  # The fields of V18.
        db.execute(f"""COPY (
            SELECT hex_id(id) AS id, title, abstract, string_split(start, ' ')[:4] AS keywords, year,
                list_transform(authors, lambda a: {{
                    'id': if(a % 50 = 7, '', hex_id(-a)),
                    'name': 'Author Number ' || a,
                    'org': 'Department of Computer Science, University ' || a % 5000
                }}) AS authors,
                cited AS "references", '32' AS page_start, '40' AS page_end, 'en' AS lang, '17' AS volume,
                '12' AS issue, '0018-9162' AS issn, '' AS isbn, '10.1000/example.' || id AS doi,
                ['https://example.org/' || id] AS url, i % 97 AS n_citation,
                'International Conference on Subject ' || venue AS venue, 'Conference' AS doc_type
            FROM papers
        ) TO '{folder}/papers.jsonl' (FORMAT json)""")
        return
    raw = r"(FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t', NEW_LINE '\r\n')"
    db.execute(f"""COPY (
        SELECT id, 20000 + i % 999, '10.1000/example.' || id, 'Journal', start || ' plain title of it', title,
            NULL, year, year || '-01-29', NULL, 'Publishing House', if(i % 4 > 0, venue + 1, NULL), NULL,
            NULL, 17, 12, 32, 40, 5, 1, 1, 'Journal of Subject ' || venue, NULL, NULL, NULL, '2016-06-24'
        FROM papers
    ) TO '{folder}/Papers.txt' {raw}""")
    db.execute(f"""COPY (
        SELECT id, 1000000000 + a * 97, 100000 + a % 5000, 1, 'Author Number ' || a,
            'Department of Computer Science, University ' || a % 5000
        FROM (SELECT id, unnest(authors) AS a FROM numbers)
    ) TO '{folder}/PaperAuthorAffiliations.txt' {raw}""")


def plain_aminer(folder: Path) -> tuple[Hypergraph, np.ndarray]:
    papers, authors, venues = {}, {}, {}
    titles, labels, nodes, hyperedges = [], array("i"), array("i"), array("i")
    with (folder / "papers.jsonl").open(encoding="utf-8") as file:
        for line in file:
            paper = json.loads(line)
            if paper["id"] in papers:
                continue
            node = papers[paper["id"]] = len(papers)
            titles.append(paper.get("title"))
            labels.append(venues.setdefault(paper["venue"], len(venues)) if paper.get("venue") else -1)
            for author in paper.get("authors", ()):
                if key := author.get("id"):
                    nodes.append(node)
                    hyperedges.append(authors.setdefault(key, len(authors)))
    return Hypergraph.from_incidences(nodes, hyperedges, len(papers), len(authors)), np.asarray(labels)


def plain_mag(folder: Path) -> tuple[Hypergraph, np.ndarray]:
    layout = {"sep": "\t", "header": None, "quoting": csv.QUOTE_NONE}
    table = pd.read_csv(folder / "Papers.txt", usecols=[0, 5, 7, 11, 12], **layout).drop_duplicates(0)
    papers = {paper: node for node, paper in enumerate(table[0].tolist())}
    labels, _ = pd.factorize(table[11].fillna(table[12]))
    authors, nodes, hyperedges = {}, array("i"), array("i")
    for rows in pd.read_csv(
        folder / "PaperAuthorAffiliations.txt", usecols=[0, 1], chunksize=1 << 20, **layout
    ):
        for paper, author in zip(rows[0].tolist(), rows[1].tolist(), strict=True):
            if (node := papers.get(paper)) is not None:
                nodes.append(node)
                hyperedges.append(authors.setdefault(author, len(authors)))
    return Hypergraph.from_incidences(nodes, hyperedges, len(papers), len(authors)), labels


def work(side: str, source: str, folder: Path) -> None:
    """Run one side in this process and print its figures."""
    builder = load_plugin("builder", source)
    with tempfile.TemporaryDirectory(dir=folder.parent) as workspace:
        start, processor = time.perf_counter(), time.process_time()
        if side == "plain":
            gc.disable()  # As a careful script would: it makes no cycles.
            hypergraph, labels = {"aminer": plain_aminer, "mag": plain_mag}[source](folder)
        else:
            job = Job((folder,), Path(workspace), parse_memory(None))
            options = builder.options(feature_width=128 if side == "features" else 0, titles_only=True)
            result = builder.read(job, options)
            hypergraph, labels = result.hypergraph, result.labels
        seconds, processor = time.perf_counter() - start, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    counts = [repr(hypergraph), int(hypergraph.sizes().max()), int(np.count_nonzero(labels >= 0))]
    print(json.dumps({"seconds": seconds, "processor": processor, "peak": peak, "counts": counts}))


def child(side: str, source: str, papers: int, folder: Path) -> str:
    command = [sys.executable, __file__, "--side", side, "--sources", source, "--papers", str(papers)]
    done = subprocess.run([*command, "--folder", str(folder)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def compare(source: str, papers: int, sides: list[str], parent: Path | None) -> float:
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        folder = Path(scratch) / "dump"
        folder.mkdir()
        child("generate", source, papers, folder)
        os.sync()  # Or the first side would share the disk with the writing of the dump.
        size = sum(path.stat().st_size for path in folder.iterdir())
        print(f"{source}, {papers:,} papers, {size / 1e9:.2f} GB")
        runs = {}
        for side in sides:
            run = runs[side] = json.loads(child(side, source, papers, folder))
            assert run["counts"] == runs[sides[0]]["counts"], runs
            times = f"{run['seconds']:7.2f} s, {run['processor']:7.2f} s of processor"
            print(f"  {SIDES[side]:26}{times}, peak {run['peak'] / 1e9:.2f} GB", flush=True)
    if "plain" in runs:
        print(f"  speed-up: {runs['plain']['seconds'] / runs['ours']['seconds']:.2f}x")
    return runs["ours"]["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--papers", type=int, nargs="+", default=[200_000])
    parser.add_argument("--sources", nargs="+", choices=["aminer", "mag"], default=["aminer", "mag"])
    parser.add_argument("--features", action="store_true", help="also time the builder with text features")
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--folder", type=Path, help="where to put the dumps (default: the temporary folder)")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side == "generate":
        return generate(args.sources[0], args.papers[0], args.folder)
    if args.side:
        return work(args.side, args.sources[0], args.folder)
    # The plain script goes first: the builders drop large files from the page cache, which would slow it.
    sides = [*["plain"] * (not args.no_baseline), "ours", *["features"] * args.features]
    for source in args.sources:
        seconds = [compare(source, papers, sides, args.folder) for papers in args.papers]
        if len(seconds) > 1:
            growth = args.papers[-1] / args.papers[0]
            print(f"{source}: {growth:g}x the input takes {seconds[-1] / seconds[0]:.1f}x the time")


if __name__ == "__main__":
    main()
