"""A release's metadata in Croissant 1.1. Its record sets are the Parquet tables."""

from typing import Any

from hyperbench.exchange.description import LIMITATIONS, USES, Description, RecordSet

_TERMS = (
    "arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty fileSet "
    "format includes isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex "
    "repeated replace samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "name": {"@container": "@language"},
    "description": {"@container": "@language"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_SPLIT = ("sc:Text", "train, valid or test.")
_END = ("sc:Integer", "A hyperedge (disambiguation) or a node (clustering).")
_COLUMNS = {
    "queries": {"split": _SPLIT, "query": _END},
    "candidates": {
        "split": _SPLIT,
        "candidate": _END,
        "group": ("sc:Integer", "A query's answers share its group; null for none, and in the test split."),
    },
    "pairs": {
        "protocol": ("sc:Text", "paper or hard."),
        "fold": ("sc:Integer", "0 to 4."),
        "split": _SPLIT,
        "left": _END,
        "right": ("sc:Integer", "The other end of the pair."),
        "label": ("sc:Integer", "1 for a positive pair, 0 for a negative one; null for test pairs."),
    },
    "incidences": {
        "node": ("sc:Integer", "From 0."),
        "hyperedge": ("sc:Integer", "From 0, in the cut hypergraph."),
    },
}


def croissant(release: Description) -> dict[str, Any]:
    """File addresses are relative, so the release can move between hosts."""
    manifest, terms = release.manifest, release.manifest.terms
    tables = {table.file for table in release.tables}
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": manifest.name,
        "version": f"{manifest.version}.0.0",
        "identifier": f"sha256:{manifest.digest}",
        "description": release.summary,
        "license": terms.licence,
        "citeAs": terms.credit,
        "url": release.url or terms.url,
        "creator": {"@type": "sc:Organization", "name": release.creator or terms.credit},
        "datePublished": release.published.isoformat(),
        "rai:dataCollection": f"Made by the {manifest.recipe.builder} builder. Credit: {terms.credit}",
        "rai:dataUseCases": USES,
        "rai:dataLimitations": LIMITATIONS,
        "rai:dataBiases": release.biases,
        "rai:personalSensitiveInformation": release.personal_data,
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": name,
                "name": name,
                "contentUrl": name,
                "contentSize": f"{record.size} B",
                "encodingFormat": "application/x-parquet" if name in tables else "application/octet-stream",
                "sha256": record.sha256,
            }
            for name, record in release.files.items()
        ],
        "recordSet": [_record_set(table) for table in release.tables],
    }
    return {key: value for key, value in metadata.items() if value is not None}


def _record_set(table: RecordSet) -> dict[str, Any]:
    name = f"{table.task}-{table.kind}"
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column}",
            "name": column,
            "description": description,
            "dataType": data_type,
            "source": {"fileObject": {"@id": table.file}, "extract": {"column": column}},
        }
        for column, (data_type, description) in _COLUMNS[table.kind].items()
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
