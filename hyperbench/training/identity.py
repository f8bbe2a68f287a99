"""A hash of live objects and of all the code that they can reach, which is the same in another process.

It reads bytecode, so it needs no source file, and comments and moved lines do not count. It errs towards
"different": something that cannot be read gives a hash that never comes back.
"""

import dis
import hashlib
import io
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
import torch
from torch.utils.hooks import RemovableHandle

from hyperbench.hypergraph import chunks
from hyperbench.tasks.data import TaskData

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis))
_INERT = (io.IOBase, type(threading.Lock()), type(threading.RLock()), RemovableHandle)
_STANDARD = Path(dis.__file__).parent
_KNOWN_BY_VERSION = ("numba", "numpy", "pandas", "pydantic", "scipy", "sklearn", "torch")
"""Too large to read at each run."""


def identity(*objects: Any) -> str:
    digest, pending = hashlib.sha256(), list(objects)
    seen: dict[int, tuple[int, Any]] = {}  # It keeps each object alive, so that no id is reused.
    while pending:
        value = pending.pop()
        if type(value) in _PLAIN:
            digest.update(f"{value!r}\n".encode())
        elif id(value) in seen:
            digest.update(f"@{seen[id(value)][0]}\n".encode())
        else:
            if not isinstance(value, tuple | frozenset):  # Whether equal ones are shared is up to Python.
                seen[id(value)] = len(seen), value
            parts = list(_parts(value))
            digest.update(f"{type(value).__name__} {len(parts)}\n".encode())
            pending += parts
    return digest.hexdigest()[:24]


def _parts(value: Any) -> Iterable[Any]:
    if type(value) in (tuple, list):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(identity, value))
    if isinstance(value, ModuleType):
        stamp = _library(value.__name__)
        return (value.__name__, stamp) if stamp else _namespace(value)
    if isinstance(value, type | FunctionType):
        if _importable(value) and (stamp := _library(value.__module__)):
            return value.__module__, value.__qualname__, stamp
        return _function(value) if isinstance(value, FunctionType) else (value.__bases__, *_namespace(value))
    if isinstance(value, CodeType):
        return attrgetter("co_code", "co_consts", "co_names", "co_varnames", "co_exceptiontable")(value)
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, torch.Tensor):
        return _tensor(value)
    if isinstance(value, torch.nn.Module):  # The keys of its hooks come from a counter of the process.
        numbered = {name for name, held in vars(value).items() if "_hooks" in name and isinstance(held, dict)}
        state = {name: [*held.values()] if name in numbered else held for name, held in vars(value).items()}
        return type(value), state
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, _values(value)
    if isinstance(value, TaskData):  # Without what it has read so far.
        return value._archive.manifest.files, value.name, value.view, value._other
    return () if isinstance(value, _INERT) else _state(value)


def _state(value: Any) -> Iterable[Any]:
    """What pickle would store, or the function behind a decorator."""
    try:
        if callable(value) and hasattr(value, "__wrapped__"):
            return (value.__wrapped__,)
        reduced = value.__reduce_ex__(4)
    except Exception:
        return (uuid4().hex,)
    if isinstance(reduced, str):
        return (reduced,)
    return (list(part) if isinstance(part, Iterator) else part for part in reduced)


def _namespace(owner: type | ModuleType) -> Iterator[tuple[str, Any]]:
    """Without the bookkeeping of Python and of libraries, which holds paths, line numbers and addresses."""
    for name, value in sorted(vars(owner).items()):
        special = name.startswith("__") and name.endswith("__")
        if isinstance(value, FunctionType) or not (special or name == "_abc_impl"):
            yield name, value


def _function(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # An empty cell.
            yield cell.cell_contents
    if stamp := _library(function.__globals__.get("__name__")):
        yield stamp
    else:
        yield from _used(function.__code__, function.__globals__)


def _used(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """The globals that `code` reads and the modules that it imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield scope.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            with suppress(ImportError):
                yield import_module("." * steps[at - 2].argval + step.argval, scope.get("__package__"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _used(inner, scope)


def _tensor(tensor: torch.Tensor) -> Iterable[Any]:
    if torch.nn.parameter.is_lazy(tensor):
        return ()
    if tensor.layout != torch.strided:
        entries = tensor.detach().to_sparse().coalesce()
        return tuple(tensor.shape), entries.indices(), entries.values()
    flat = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    return str(tensor.dtype), tuple(tensor.shape), tensor.requires_grad, _values(flat)


def _values(array: np.ndarray) -> str:
    array, digest = np.atleast_1d(array), hashlib.sha256()
    for rows in chunks(len(array), max(1, 2**22 * len(array) // max(1, array.nbytes))):
        digest.update(array[rows].tobytes())
    return digest.hexdigest()


def _importable(value: type | FunctionType) -> bool:
    if isinstance(value, type) and not value.__flags__ & 1 << 9:  # Not a heap type, so written in C.
        return True
    try:
        return attrgetter(value.__qualname__)(sys.modules[value.__module__]) is value
    except (KeyError, AttributeError):
        return False


def _library(module: str | None) -> str | None:
    """What stands for all the code of an installed package. None for the user's own, which is read live."""
    name = (module or "").partition(".")[0]
    if name in _KNOWN_BY_VERSION:
        return str(import_module(name).__version__)
    loaded = sys.modules.get(module or "")
    file = getattr(loaded, "__file__", None)
    if name in sys.stdlib_module_names and (not file or Path(file).is_relative_to(_STANDARD)):
        return "python"
    if file and (name == "hyperbench" or {"site-packages", "dist-packages"} & set(Path(file).parts)):
        return _sources(*getattr(sys.modules.get(name), "__path__", [file]))
    return None


@cache
def _sources(*places: str) -> str:
    paths = (sorted(path.rglob("*.py")) if path.is_dir() else [path] for path in map(Path, places))
    return hashlib.sha256(b"".join(file.read_bytes() for files in paths for file in files)).hexdigest()
