"""Options that several builders share."""

from operator import not_
from typing import Self

from pydantic import Field, model_validator

from hyperbench.support.settings import Settings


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
    # Recorded only when set, so that the same files and flags keep the digest that 0.1.0 gave them.
    titles_only: bool = Field(False, exclude_if=not_, description="Skip abstracts, to save time and disk.")

    @model_validator(mode="after")
    def _abstracts_are_read(self) -> Self:
        if self.abstracts and self.titles_only:
            raise ValueError("choose either abstracts or titles_only")
        return self
