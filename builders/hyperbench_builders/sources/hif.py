"""A user's own hypergraph in the Hypergraph Interchange Format or XGI's older JSON, with its labels."""

from collections.abc import Iterator

import pyarrow as pa
from pydantic import Field

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench_builders.layouts.documents import json_items
from hyperbench_builders.layouts.items import SCHEMA
from hyperbench_builders.readers.own_files import own_files
from hyperbench_builders.steps.options import OwnOptions
from hyperbench_builders.steps.own_source import own_source
from hyperbench_builders.steps.workspace import stage_in


class HifOptions(OwnOptions):
    label_attribute: str = Field("label", description="The attribute of a node that holds its class.")


def read(job: Job, options: HifOptions) -> Source:
    with stage_in(job) as staging:
        staging.load("items", "Reading HIF", lambda: _parts(job, options))
        labelled = staging.value("SELECT count(label) FROM items")
        if not labelled and options.label_attribute != "label":
            raise HyperbenchError(f"No node has the attribute {options.label_attribute!r}. Check its name.")
        return own_source(staging, options, "SELECT node, label, 0 AS place FROM items" if labelled else None)


def _parts(job: Job, options: HifOptions) -> Iterator[pa.Table]:
    yield SCHEMA.empty_table()
    for number, file in enumerate(own_files(job.paths, job.workspace)):
        if number:
            raise HyperbenchError("The hif builder reads one file, and was given several.")
        yield from json_items(file, options.label_attribute, bool(options.first_label)).parts


BUILDER = Builder("Your own hypergraph, from a Hypergraph Interchange Format file.", read, options=HifOptions)
