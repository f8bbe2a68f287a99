"""Names of the files in an archive, relative to its folder."""

MANIFEST = "manifest.json"
LABELS = "labels.npy"
"""int32 class of each node, -1 for none."""
DENSE_FEATURES = "features.npy"
SPARSE_FEATURES = ("features.data.npy", "features.indices.npy", "features.indptr.npy")
TEXT = ("text.offsets.npy", "text.data.npy")
"""int64 offsets into the UTF-8 of the nodes' text. The first release wrote only the titles in `NODES`."""
NODES = "nodes.parquet"
"""`node`, `source_id` (text) and, where the source has one, `title`."""
HYPEREDGES = "hyperedges.parquet"
"""`hyperedge` and `source_id` (text), for the source hypergraph."""
CLASSES = "classes.parquet"
"""`label` and `name`."""
ORIGINS = "cut/origins.npy"
"""For each hyperedge of the cut hypergraph, the source hyperedge that it is, or is a half of."""

CUT, SOURCE = "cut", "source"
VIEWS = {CUT: ORIGINS, SOURCE: LABELS}
"""The two hypergraphs, each with the file of its answers. Node ids are the same in both."""


def rows(view: str, direction: str) -> tuple[str, str]:
    """The `indptr` and `indices` files of a view's `members` or `memberships`."""
    return f"{view}/{direction}.indptr.npy", f"{view}/{direction}.indices.npy"


def pairs(task: str, protocol: str, fold: int, split: str) -> str:
    """`left` and `right` (int32 where they fit) and `label` (int8)."""
    return f"pairs/{task}/{protocol}-{fold}-{split}.parquet"
