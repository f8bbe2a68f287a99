"""A user's own hypergraph, in any layout. Ids are text. `embed` and `similar` read with it too."""

from hyperbench.building.source import Builder, Job, Source
from hyperbench_builders.layouts.dispatch import stage_items, with_partners
from hyperbench_builders.layouts.options import LayoutOptions
from hyperbench_builders.steps.own_source import own_source
from hyperbench_builders.steps.workspace import stage_in


def read(job: Job, options: LayoutOptions) -> Source:
    with stage_in(job) as staging:
        stage_items(staging, options)
        return own_source(staging, options)


BUILDER = Builder(
    "Your own hypergraph: a table, a hyperedge a line, hMETIS, a matrix and more.",
    read,
    options=LayoutOptions,
    complete=with_partners,
)
