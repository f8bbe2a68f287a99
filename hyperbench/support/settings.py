"""Typed options of builders and methods."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hyperbench.errors import HyperbenchError, require_known


class Settings(BaseModel):
    """Subclasses declare fields with a default and a description."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Settings from a user's values, which may be text."""
        for key in values:
            require_known("setting", key, cls.model_fields)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise HyperbenchError(f"Bad setting: {describe(error)}.") from None


def describe(error: ValidationError) -> str:
    """The first few faults that pydantic found, on one line."""
    faults = (
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()[:3]
    )
    return "; ".join(f"{place}: {message}" if place else message for place, message in faults)
