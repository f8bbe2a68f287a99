"""The datasets known by name. Each is one file, `recipes/NAME@VERSION.json`."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from hyperbench.archive import layout
from hyperbench.archive.manifest import NOT_STATED, Manifest, Record, Terms
from hyperbench.errors import HyperbenchError

FOLDER = Path(__file__).with_name("recipes")
_REFERENCE = re.compile(r"([a-z0-9](?:[a-z0-9._-]{0,62}[a-z0-9])?)(?:@([1-9][0-9]{0,5}))?")


class Upstream(Record):
    """A file to fetch, with as much as is known of its content."""

    name: str
    url: str | None = None
    size: int | None = None
    sha256: str | None = None
    git_blob: str | None = None
    max_size: int | None = None
    """Where a download of unknown size is given up, and the unpacking of its `members`."""
    members: dict[str, str | None] = Field(default_factory=dict)
    """For a tar or zip file: the paths that the builder is given instead, each with its SHA-256 if known."""

    @property
    def vouched(self) -> bool:
        """Whether a hash tells a good copy from any other."""
        return bool(self.git_blob) or all(self.hashes.values())

    @property
    def hashes(self) -> dict[str, str | None]:
        """Of the builder's inputs."""
        return self.members or {self.name: self.sha256}


class Listing(Record):
    """A recipe, and what its result must be."""

    name: str
    version: int
    summary: str
    builder: str
    options: dict[str, JsonValue] = Field(default_factory=dict)
    files: list[Upstream] = Field(default_factory=list)
    size_bound: int | None = None
    """At most this many bytes to fetch, while the files' own sizes are not known."""
    obtain: str | None = None
    """Where a user gets the files that have no URL."""
    terms: Terms = NOT_STATED
    personal_data: str | None = None
    biases: str | None = None
    synthetic: bool = False
    counts: dict[str, int] = Field(default_factory=dict)
    """The published counts, or all four once pinned."""
    digest: str | None = None
    features: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file of features or text, which the digest leaves out."""

    @property
    def status(self) -> Literal["synthetic", "pinned", "unpinned"]:
        return "synthetic" if self.synthetic else "pinned" if self.digest else "unpinned"

    @property
    def download_size(self) -> int | None:
        sizes = [file.size for file in self.files if file.size is not None]
        return sum(sizes) if len(sizes) == len(self.files) else self.size_bound

    def difference(self, manifest: Manifest) -> str | None:
        """Why the archive is not this dataset, if it is not."""
        recipe = manifest.recipe
        hashes = {name: record.sha256 for name, record in recipe.inputs.items()}
        expected_hashes = (pair for file in self.files for pair in file.hashes.items())
        comparisons = [
            ("builder", recipe.builder, self.builder),
            ("synthetic flag", manifest.synthetic, self.synthetic),
            *((f"option {key}", recipe.options.get(key), value) for key, value in self.options.items()),
            *((f"hash of {name}", hashes.get(name), sha256) for name, sha256 in expected_hashes),
            *((key, counts_of(manifest)[key], value) for key, value in self.counts.items()),
            ("digest", manifest.digest, self.digest),
        ]
        for what, found, expected in comparisons:
            if expected not in (None, found):
                return f"its {what} is {found} instead of {expected}"
        return None

    def has_features_of(self, manifest: Manifest) -> bool:
        return self.status != "pinned" or self.features == feature_hashes(manifest)


def counts_of(manifest: Manifest) -> dict[str, int]:
    return {**manifest.counts.model_dump(), "num_classes": manifest.num_classes}


def feature_hashes(manifest: Manifest) -> dict[str, str]:
    names = (layout.DENSE_FEATURES, *layout.SPARSE_FEATURES, *layout.TEXT)
    return {name: manifest.files[name].sha256 for name in names if name in manifest.files}


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 10**9 else f"{size / 1e6:.1f} MB"


def parse_reference(reference: str) -> tuple[str, int | None]:
    """The name and the version of `NAME` or `NAME@VERSION`."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise HyperbenchError(
            f"{reference!r} cannot name a dataset. Use up to 64 lower-case letters, digits, '.', '_' and "
            "'-', with a letter or digit at both ends, and optionally a version, as in my-data@2."
        )
    return match[1], int(match[2]) if match[2] else None


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def recipe_path(name: str, version: int) -> Path:
    return FOLDER / f"{name}@{version}.json"


def listings(name: str = "*") -> list[Listing]:
    """By name, oldest version first."""
    found = (Listing.model_validate_json(path.read_bytes()) for path in FOLDER.glob(f"{name}@*.json"))
    return sorted(found, key=lambda listing: (listing.name, listing.version))


def find(name: str, version: int | None = None) -> Listing | None:
    """The given version, by default the newest; None if the catalog does not have the name."""
    known = {listing.version: listing for listing in listings(name)}
    if known and version and version not in known:
        raise HyperbenchError(f"{name} has no version {version}. Choose from: {', '.join(map(str, known))}.")
    return known[version or max(known)] if known else None


def listing_of(manifest: Manifest) -> Listing | None:
    """The catalog's entry that this archive is the result of."""
    for listing in listings(manifest.name) if is_reference(manifest.name) else ():
        if listing.version == manifest.version and not listing.difference(manifest):
            return listing
    return None
