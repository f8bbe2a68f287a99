"""A release's dataset card, in Markdown with the front matter that Hugging Face reads."""

import json

from hyperbench.exchange.description import LIMITATIONS, USES, Description
from hyperbench.exchange.statistics import plain, statistics

_HUB_LICENCES = {"apache-2.0", "cc0-1.0", "odc-by"}


def card(release: Description) -> str:
    manifest, terms = release.manifest, release.manifest.terms
    front = {
        "pretty_name": manifest.name,
        "license": terms.licence.lower() if terms.licence.lower() in _HUB_LICENCES else "other",
        "tags": ["hypergraph", "hyperbench", *["synthetic"] * manifest.synthetic],
        "configs": [{"config_name": f"{t.task}-{t.kind}", "data_files": t.file} for t in release.tables],
    }
    restricted = release.private and not terms.redistributable
    paragraphs = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in front.items()), "---"]),
        f"# {plain(manifest.name)}, version {manifest.version}",
        *["**For a private mirror only: the source's terms do not allow redistribution.**"] * restricted,
        plain(release.summary),
        f"```sh\nHYPERBENCH_MIRROR=FOLDER_OR_URL hyperbench download {manifest.name}@{manifest.version}\n```",
        f"The digest is `{manifest.digest}`. The `.tar.zst.*` parts hold the whole archive. The Parquet "
        "tables repeat each task's incidences, queries, candidates and pairs, without the test answers.",
        "## Statistics",
        statistics([manifest]),
        "## Source",
        f"Licence: {plain(terms.licence)}",
        f"Credit: {plain(terms.credit)}",
        *[f"Origin: {plain(terms.url)}"] * bool(terms.url),
        f"Builder: {plain(manifest.recipe.builder)}, with {plain(json.dumps(manifest.recipe.options))}",
        "## Uses and limits",
        USES,
        LIMITATIONS,
        f"Personal data: {plain(release.personal_data)}",
        f"Biases: {plain(release.biases)}",
    ]
    return "\n\n".join(paragraphs) + "\n"
