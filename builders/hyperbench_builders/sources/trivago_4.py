"""HyperCutMatch's Trivago files: each holds one country's hotels and sessions, in MATLAB 7.3's format."""

import io

import h5py
import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hyperbench.building.source import Builder, Job, Source
from hyperbench.errors import HyperbenchError
from hyperbench.hypergraph import Hypergraph
from hyperbench.support.settings import Settings
from hyperbench_builders.readers.blocks import MAX_RECORD, require_short
from hyperbench_builders.readers.containers import Member, members, plain_name
from hyperbench_builders.readers.matrices import matlab_sparse

_ARRAYS = ("city", "H/ir", "H/jc")
MAX_ENTRIES = 10**8
"""Of one array, which is read whole."""


def read(job: Job, options: Settings) -> Source:
    """A country is no class: none shares a session with another, so the components give it away."""
    countries: dict[str, sp.csc_array] = {}
    for member in members(job.paths, lambda path: plain_name(path).endswith(".mat")):
        name, visits = _country(member)
        if name in countries:
            raise HyperbenchError(f"{member.path} is a second file for {name}. Give one for each country.")
        countries[name] = visits
    if not countries:
        raise HyperbenchError("Found no .mat file. Give files such as trivago_countries_10_lcc.mat.")
    names = sorted(countries)
    visits = sp.block_diag([countries[name] for name in names], "coo")

    def ids(axis: int) -> pa.Table:
        parts = [np.char.add(f"{n}/", np.arange(1, countries[n].shape[axis] + 1).astype(str)) for n in names]
        return pa.table({"source_id": np.concatenate(parts)})

    hypergraph = Hypergraph.from_incidences(visits.col, visits.row, *visits.shape[::-1])
    return Source(hypergraph, nodes=ids(1), hyperedges=ids(0))


def _country(member: Member) -> tuple[str, sp.csc_array]:
    """Its name, and sessions x hotels."""
    content = require_short(member, member.stream.read(MAX_RECORD + 1))
    try:
        with h5py.File(io.BytesIO(content)) as file:
            sizes = (file[key].size for key in _ARRAYS)
            if max(int(file["H"].attrs["MATLAB_sparse"]), *sizes) > MAX_ENTRIES:
                raise ValueError(f"it has over {MAX_ENTRIES:,} entries")
            name = file["city"][()].astype("<u2").tobytes().decode("utf-16-le")
            return name, matlab_sparse(file["H"]).astype(bool)
    except (OSError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise HyperbenchError(
            f"{member.path} is not a whole MATLAB 7.3 file with a sparse `H` and a `city` ({error}). "
            "Give it as it was published."
        ) from None


BUILDER = Builder(
    summary="Hotels by session, from HyperCutMatch's trivago_countries_N_lcc.mat",
    read=read,
)
