"""Hashes that change whenever the code that would run does.

`of_installation` covers hyperbench and the libraries. `of_values` covers a user's functions, classes and
objects as they are in memory, with all that they refer to. `own_files` covers what a function may import only
once it runs.
"""

import copyreg
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from hyperbench.support.files import sha256

_PACKAGE = Path(__file__).parents[1]
_MACHINERY = ("_abc_", "__pydantic_", "__dict__", "__weakref__", "__slotnames__", "__signature__")
"""Members of a class that Python or pydantic derives from the others."""


def of_installation() -> str:
    """Of hyperbench's source, Python's version, and the list of files of each installed package."""
    records = (record for folder in sys.path for record in sorted(Path(folder).glob("*.dist-info/RECORD")))
    return of_values([sys.version, _of_package(), sorted(map(sha256, records))])


@cache
def _of_package() -> list[str]:
    """Taken once, since a process goes on with the code that it imported."""
    return [sha256(path) for path in sorted(_PACKAGE.rglob("*.py"))]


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


def of_values(value: Any) -> str:
    """The same in every process for the same values and code. Raises for what cannot be pickled."""
    digest, waiting = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        item = waiting.pop()
        if item is None or type(item) in (bool, int, float, complex, str, bytes, type(...)):
            digest.update(f"{item!r},".encode())
        elif id(item) in seen:
            digest.update(f"again {seen[id(item)][0]},".encode())
        else:
            if not isinstance(item, tuple | frozenset):  # Whether equal ones are shared is Python's choice.
                seen[id(item)] = len(seen), item  # Holding the item keeps its id from being used again.
            parts = list(_parts(item))
            digest.update(f"{type(item).__name__} of {len(parts)},".encode())
            waiting += parts
    return digest.hexdigest()


def _parts(item: Any) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    values: Any
    if type(item) in (list, tuple):
        yield from item
    elif type(item) in (set, frozenset):
        yield from sorted(map(of_values, item))
    elif type(item) in (dict, MappingProxyType):
        yield from item.items()
    elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
        values = np.ascontiguousarray(item).reshape(-1).view(np.uint8)
        yield from (str(item.dtype), item.shape, hashlib.sha256(values.data).hexdigest())
    elif torch and isinstance(item, torch.Tensor):
        if torch.nn.parameter.is_lazy(item):
            return
        if item.layout == torch.strided:
            values = item.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
        else:
            values = (entries := item.detach().to_sparse_coo().coalesce()).indices(), entries.values()
        yield from (str(item.dtype), tuple(item.shape), item.requires_grad, values)
    elif isinstance(item, ModuleType):
        yield _public(item) if _is_own(item) else item.__name__
    elif isinstance(item, CodeType):
        yield from (item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable)
    elif isinstance(item, FunctionType):
        yield from _function_parts(item)
    elif isinstance(item, type):
        yield item.__qualname__
        if _is_own(sys.modules.get(item.__module__)):
            yield item.__bases__
            yield {key: value for key, value in vars(item).items() if not key.startswith(_MACHINERY)}
        else:
            yield item.__module__
    elif isinstance(item, MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, property):
        yield from (item.fget, item.fset)
    elif isinstance(item, cached_property):
        yield item.func
    elif hasattr(item, "__wrapped__"):  # A static method, or a cached or compiled function.
        yield item.__wrapped__
    else:
        yield from _pickled_parts(item)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__module__, function.__qualname__)
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if not _is_installed(function.__code__.co_filename):
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
        names = sorted({"__file__", *_names(function.__code__)} & set(function.__globals__))
        yield {name: function.__globals__[name] for name in names}


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _pickled_parts(item: Any) -> Iterator[Any]:
    reducer: Any = copyreg.dispatch_table.get(type(item))
    reduced = reducer(item) if reducer else item.__reduce_ex__(4)
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if not name.startswith("__")}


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
