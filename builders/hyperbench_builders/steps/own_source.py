"""From a user's staged hypergraph, labels and features to a `Source`."""

from dataclasses import replace

from hyperbench.building.source import Source
from hyperbench_builders.steps.id_map import to_source
from hyperbench_builders.steps.options import OwnOptions
from hyperbench_builders.steps.own_features import with_features
from hyperbench_builders.steps.own_labels import stage_labels
from hyperbench_builders.steps.workspace import Staging


def own_source(staging: Staging, options: OwnOptions, labels: str | None = None) -> Source:
    """From the view `items`. `labels` gives `node`, `label` and `place`, unless a table overrides it."""
    staging.table("own_nodes", "Listing nodes", "SELECT DISTINCT node FROM items WHERE node NOTNULL")
    nodes = "SELECT node FROM own_nodes"
    if options.labels or labels:
        stage_labels(staging, options, labels)
        nodes = "SELECT node, label FROM own_nodes LEFT JOIN own_labels USING (node)"
    source = to_source(
        staging,
        nodes=nodes,
        incidences="SELECT node, hyperedge FROM items WHERE node NOTNULL AND hyperedge NOTNULL",
        hyperedges="SELECT hyperedge FROM items WHERE node IS NULL AND hyperedge NOTNULL",
        classes=options,
    )
    if options.features and source.hypergraph.num_nodes:
        source = with_features(staging, source, options.features, options)
    return replace(source, dropped=dict(sorted((+staging.dropped).items())))
