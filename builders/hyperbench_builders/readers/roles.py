"""Picking out the few files of a fixed layout by their names."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from hyperbench.building.source import Job
from hyperbench.errors import HyperbenchError
from hyperbench_builders.readers.containers import Member, members, plain_name

T = TypeVar("T")


def read_roles(
    job: Job, names: Mapping[str, str], read: Callable[[str, Member], T], optional: Collection[str] = ()
) -> dict[str, T]:
    """For each role, what `read` makes of its one file. In `names`, * stands for the dataset's name."""
    patterns = {role: re.escape(name.lower()).replace("\\*", "(.+)") for role, name in names.items()}

    def role_of(path: str) -> str | None:
        return next((role for role in names if re.fullmatch(patterns[role], plain_name(path))), None)

    found: dict[str, T] = {}
    paths: dict[str, str] = {}
    datasets: set[str] = set()
    for member in members(job.paths, role_of):
        role = str(role_of(member.path))
        datasets.update(re.findall(patterns[role], member.name) if "*" in names[role] else ())
        if role in paths or len(datasets) > 1:
            other = paths.get(role) or next(iter(paths.values()))
            raise HyperbenchError(f"Found both {other} and {member.path}. Give the files of one dataset.")
        paths[role], found[role] = member.path, read(role, member)
    if missing := [name for role, name in names.items() if role not in found and role not in optional]:
        raise HyperbenchError(
            f"Found no {' and no '.join(missing)}. Give the dataset's folder or all its files."
        )
    return found
