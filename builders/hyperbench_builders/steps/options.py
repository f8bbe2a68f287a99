"""Options that several builders share."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from hyperbench.support.settings import Settings


def added(default: Any, description: str, **rules: Any) -> Any:
    """A field that the recipe records only when it is set, so that older builds keep their digests."""
    return Field(default, description=description, exclude_if=lambda value: value == default, **rules)


class ClassOptions(Settings):
    min_class_size: int = Field(2, ge=1, description="Nodes of smaller classes lose their label.")
    max_classes: int = Field(1000, ge=1, description="Keep this many classes, the largest.")
    drop_unlabelled: bool = Field(False, description="Leave out nodes that end up without a label.")


class YearOptions(ClassOptions):
    min_year: int | None = Field(None, description="Leave out earlier papers, and those with no year.")
    max_year: int | None = Field(None, description="Leave out later papers, and those with no year.")

    @model_validator(mode="after")
    def _years_in_order(self) -> Self:
        if self.min_year is not None and self.max_year is not None and self.min_year > self.max_year:
            raise ValueError("min_year is after max_year")
        return self

    def in_years(self) -> str:
        """An SQL condition on the column `year`, never NULL."""
        bounds = ((">=", self.min_year), ("<=", self.max_year))
        tests = [f"year {sign} {year}" for sign, year in bounds if year is not None]
        return f"coalesce({' AND '.join(tests)}, false)" if tests else "true"


class TextOptions(Settings):
    feature_width: int = Field(128, ge=0, le=1024, description="Features made from text; 0 for none.")


class PaperOptions(TextOptions, YearOptions):
    pass


class AbstractOptions(PaperOptions):
    abstracts: bool = Field(False, description="Make features from abstracts as well as titles.")
    titles_only: bool = added(False, "Skip abstracts, to save time and disk.")

    @model_validator(mode="after")
    def _abstracts_are_read(self) -> Self:
        if self.abstracts and self.titles_only:
            raise ValueError("choose either abstracts or titles_only")
        return self


class OwnOptions(ClassOptions):
    labels: Path | None = Field(None, description="A table with each node's class.")
    features: Path | None = Field(None, description="For each node, numbers or text: a table or an array.")
    node_column: str = Field("node", description="The column of node ids, in every table.")
    label_column: str = Field("label", description="The column of classes.")
    no_label: str | None = Field(
        None, description="The labels that mean none, such as NA or NA,-1; '' if all are real."
    )
    first_label: bool | None = added(None, "Of a node's several labels, keep the first.")
    header: bool = added(True, "Whether tables have one. If not, columns go by their number, from 1.")
    text_column: str | None = added(None, "The column of --features to make features from, as text.")
    feature_width: int = added(128, "Features made from text; 0 for none.", ge=0, le=1024)
    first_id: int | None = added(None, "The node that an array of features starts with.", ge=0, le=1)
