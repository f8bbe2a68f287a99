import numpy as np
import pandas as pd
import pytest

import hyperbench


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Node n12 is in hyperedge e1, and its one feature is 12."""
    folder, count = tmp_path_factory.mktemp("own"), np.arange(600)
    nodes = [f"n{node}" for node in count]
    pd.DataFrame({"node": nodes, "hyperedge": [f"e{node // 12}" for node in count]}).to_csv(folder / "i.csv")
    pd.DataFrame({"node": nodes, "x": count + 0.5}).to_csv(folder / "x.csv")
    hyperbench.build("table", folder / "i.csv", features=folder / "x.csv", name="under-own-ids")
    return "under-own-ids", "--task", "disambiguation"


def test_train_writes_nodes_under_their_ids_and_evaluate_reads_them(own, cli, tmp_path):
    out = tmp_path / "z.parquet"
    assert cli("train", *own, "--method", "features", "--source-ids", "--out", out).exit_code == 0
    assert pd.read_parquet(out).set_index("source_id")["dim_0"].to_dict() == {
        f"n{n}": n + 0.5 for n in range(600)
    }
    result = hyperbench.load(own[0], "disambiguation").evaluate(out, protocols=["search"])
    assert result.to_dict()["provenance"]["method"] == "features"


def test_train_writes_each_half_under_its_hyperedges_id_and_says_what_that_gives_away(own, cli, tmp_path):
    outcome = cli("train", *own, "--method", "features", "--hyperedge-ids", "--out", tmp_path / "z.csv")
    assert "gives away the answers" in outcome.stderr
    halves = pd.read_csv(tmp_path / "z.csv").groupby("source_id")["dim_0"]
    assert set(halves.size()) == {2}
    assert halves.sum().to_dict() == {f"e{e}": sum(range(12 * e, 12 * e + 12)) + 6 for e in range(50)}
    refused = cli(
        "train", *own, "--method", "weighted-neighbours", "--source-ids", "--out", tmp_path / "y.csv"
    )
    assert "Only embeddings" in refused.stderr


def test_export_adds_hyperedges_ids_only_on_request(own, cli, tmp_path):
    command = ("export", *own, "--format", "parquet", "--source-ids", "--out")
    cli(*command, tmp_path / "a")
    assert not (tmp_path / "a/hyperedges.parquet").exists()
    assert "gives away the answers" in cli(*command, tmp_path / "b", "--hyperedge-ids").stderr
    pairs, nodes, hyperedges = (
        pd.read_parquet(tmp_path / f"b/{name}.parquet") for name in ("incidences", "nodes", "hyperedges")
    )
    joined = pairs.merge(nodes, on="node").merge(hyperedges, on="hyperedge")
    assert set(zip(joined["source_id_x"], joined["source_id_y"], strict=True)) == {
        (f"n{node}", f"e{node // 12}") for node in range(600)
    }
