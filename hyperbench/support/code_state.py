"""Hashes that change whenever the code that would run does.

`of_values` covers a user's functions, classes and objects as they are in memory, with all that they refer to.
It reads bytecode, so it needs no source file, and comments do not count. `of_installation` covers hyperbench
and every library. `own_files` covers what a program may import by a name that it works out.
"""

import copyreg
import dis
import hashlib
import io
import site
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from hyperbench.support.files import sha256

_PACKAGE = Path(__file__).parents[1]
_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis))
_INERT = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_KNOWN_BY_VERSION = ("numba", "numpy", "pandas", "pydantic", "scipy", "sklearn", "torch")
"""Too large to read at each run."""


def of_installation() -> str:
    """Of hyperbench's source, Python's version, and the list of files of each installed package."""
    records = (record for folder in sys.path for record in sorted(Path(folder).glob("*.dist-info/RECORD")))
    return of_values([sys.version, _library("hyperbench"), sorted(map(sha256, records))])


def own_files(since: float) -> dict[str, str]:
    """The hash of each imported file that is neither installed nor hyperbench's.

    One that was written after the time `since` may not be what ran, and gets a hash that nothing matches.
    """
    found = {}
    for name, module in list(sys.modules.items()):
        path = Path(_file_of(module) or "")
        # Libraries also make modules of generated code, in files with random names.
        imported = name == "__main__" or path.name.partition(".")[0] in (name.rpartition(".")[2], "__init__")
        if imported and _is_own(module) and path.is_file():
            found[str(path.resolve())] = sha256(path) if path.stat().st_mtime <= since else "changed"
    return found


def unchanged(files: Mapping[str, str]) -> bool:
    return all(Path(name).is_file() and sha256(Path(name)) == known for name, known in files.items())


def of_values(*objects: Any) -> str:
    """The same in every process for the same values and code. Raises for what cannot be pickled."""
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
    return digest.hexdigest()


def _parts(value: Any) -> Iterable[Any]:
    if type(value) in (tuple, list):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(of_values, value))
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
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, _values(value)
    if torch := sys.modules.get("torch"):
        if isinstance(value, torch.Tensor):
            return _tensor(value, torch)
        # The ids of a module's hooks come from a counter of the process.
        if isinstance(value, torch.utils.hooks.RemovableHandle):
            return ()
        if isinstance(value, torch.nn.Module):
            hooks = {
                key: held for key, held in vars(value).items() if "_hooks" in key and isinstance(held, dict)
            }
            return type(value), vars(value) | {key: list(held.values()) for key, held in hooks.items()}
    return () if isinstance(value, _INERT) else _state(value)


def _state(value: Any) -> Iterable[Any]:
    """What pickle would store, unless the object offers its own summary or wraps a function."""
    if hasattr(type(value), "_hyperbench_state"):
        return value._hyperbench_state()
    if hasattr(value, "__wrapped__"):  # A static method, or a cached or compiled function.
        return (value.__wrapped__,)
    reducer: Any = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    parts = [reduced] if isinstance(reduced, str) else reduced
    return (list(part) if isinstance(part, Iterator) else part for part in parts)


def _namespace(owner: type | ModuleType) -> Iterator[tuple[str, Any]]:
    """Without the bookkeeping of Python and of libraries, which holds paths, line numbers and addresses."""
    for name, value in sorted(vars(owner).items()):
        special = name.startswith("__") and name.endswith("__")
        if isinstance(value, FunctionType) or not (special or name == "_abc_impl"):
            yield name, value


def _function(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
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


def _tensor(tensor: Any, torch: Any) -> Iterable[Any]:
    if torch.nn.parameter.is_lazy(tensor):
        return ()
    if tensor.layout != torch.strided:
        entries = tensor.detach().to_sparse().coalesce()
        return tuple(tensor.shape), entries.indices(), entries.values()
    flat = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    return str(tensor.dtype), tuple(tensor.shape), tensor.requires_grad, _values(flat)


def _values(array: np.ndarray) -> str:
    array, digest = np.atleast_1d(array), hashlib.sha256()
    for rows in np.array_split(array, 1 + array.nbytes // 2**22):
        digest.update(rows.tobytes())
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
    name, loaded = (module or "").partition(".")[0], sys.modules.get(module or "")
    if name in _KNOWN_BY_VERSION:
        return str(import_module(name).__version__)
    file = _file_of(loaded)
    if name == "__main__" or (file and not _is_installed(file)):
        return None
    if name in sys.stdlib_module_names:
        return "python"
    return file and _sources(*getattr(sys.modules.get(name), "__path__", [file]))


@cache
def _sources(*places: str) -> str:
    """Taken once, since a process goes on with the code that it imported."""
    paths = (sorted(path.rglob("*.py")) if path.is_dir() else [path] for path in map(Path, places))
    return of_values([sha256(file) for files in paths for file in files])


def _file_of(module: Any) -> str | None:
    name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return name if isinstance(name, str) else None


def _is_own(module: Any) -> bool:
    """A module without a file is built in, unless it is a notebook's or a prompt's."""
    name = _file_of(module)
    return not _is_installed(name) if name else module is sys.modules.get("__main__")


@cache
def _is_installed(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"), *site.getsitepackages()]
    folders += [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, [*folders, str(_PACKAGE)]))
