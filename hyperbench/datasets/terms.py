"""Whose data an archive holds. Terms come from a catalog's recipe or a release, never from a layout."""

from dataclasses import replace

from hyperbench.archive.manifest import NOT_STATED, Recipe, Terms
from hyperbench.archive.reader import Archive
from hyperbench.datasets import catalog
from hyperbench.errors import HyperbenchError


def of_inputs(recipe: Recipe) -> Terms:
    """A catalog dataset's terms if every input is one of its files, byte for byte."""
    given = {record.sha256 for record in recipe.inputs.values()}
    for listing in catalog.listings():
        if given and given <= {sha256 for file in listing.files for sha256 in file.hashes.values()}:
            return listing.terms
    return NOT_STATED


def corrected(archive: Archive) -> Archive:
    """0.1.0 gave any files the terms of the source whose layout they had, so its record is not believed."""
    manifest = archive.manifest
    if manifest.synthetic or manifest.terms == NOT_STATED:
        return archive
    if listing := catalog.listing_of(manifest):
        return with_terms(archive, listing.terms)
    return archive if manifest.terms.stated else with_terms(archive, of_inputs(manifest.recipe))


def state(archive: Archive, licence: str | None, credit: str | None, *, public: bool) -> Archive:
    """The archive under the terms that its publisher gives, if any."""
    manifest = archive.manifest
    if licence is None and credit is None:
        return archive
    if not (licence and licence.strip() and credit and credit.strip()):
        raise HyperbenchError(
            "Give both --licence and --credit, as in: --licence CC-BY-4.0 --credit 'My lab'"
        )
    if manifest.terms != NOT_STATED:
        raise HyperbenchError(
            f"{manifest.name} already has its terms (licence: {manifest.terms.licence}; credit: "
            f"{manifest.terms.credit}), which a release cannot change. Leave out --licence and --credit."
        )
    return with_terms(
        archive, Terms(licence=licence.strip(), credit=credit.strip(), redistributable=public, stated=True)
    )


def with_terms(archive: Archive, terms: Terms) -> Archive:
    return replace(archive, manifest=archive.manifest.model_copy(update={"terms": terms}))
