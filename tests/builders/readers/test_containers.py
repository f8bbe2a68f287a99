import gzip
import io
import random
import tarfile
import zipfile

import pytest

from hyperbench.datasets.raw_files import by_name
from hyperbench.errors import HyperbenchError
from hyperbench_builders.readers import containers
from hyperbench_builders.readers.containers import members
from tests.builders.raw import write

NOISE = random.Random(0).randbytes(20_000)
FILES = {
    "d/a.txt": NOISE,
    "d/b.txt.gz": gzip.compress(NOISE[::-1]),
    "__MACOSX/d/._a.txt": b"x",
    "d/.DS_Store": b"",
}


def pack(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in FILES.items():
                archive.writestr(name, data)
    elif path.suffix:
        with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[-2:]}") as archive:
            for name, data in FILES.items():
                entry = tarfile.TarInfo(f"./{name}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    else:
        for name, data in FILES.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path


def contents(*paths):
    return [(member.name, member.stream.read()) for member in members(paths)]


@pytest.mark.parametrize("name", ["folder", "x.zip", "x.tar", "x.tar.gz", "x.tgz", "x.tar.xz"])
def test_every_container_gives_the_same_files(tmp_path, name):
    path = pack(tmp_path / name)
    assert contents(path, path) == [("a.txt", NOISE), ("b.txt", NOISE[::-1])]


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tar.gz"])
@pytest.mark.parametrize("kept", [100, 10_000, 20_992, 30_000])  # 20,992 is between two entries of the tar.
def test_a_cut_container_is_refused(tmp_path, name, kept):
    path = pack(tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(HyperbenchError, match=f"{name}.* is truncated"):
        contents(path)


@pytest.mark.parametrize("name", ["x.tar.gz", "x.txt.gz"])
def test_a_missing_gzip_checksum_is_noticed(tmp_path, name):
    path = pack(tmp_path / name) if "tar" in name else write(tmp_path / name, NOISE)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(HyperbenchError, match="truncated"):
        contents(path)


def test_a_7z_file_gets_advice(tmp_path):
    with pytest.raises(HyperbenchError, match="Unpack it"):
        contents(write(tmp_path / "dblp.v12.7z", "7z"))


def test_the_files_read_are_the_files_hashed(tmp_path):
    folder = pack(tmp_path / "dump")
    (folder / "d/link.txt").symlink_to(folder / "d/a.txt")
    paths = [folder / "d/b.txt.gz", folder]
    assert list(by_name(paths)) == ["a.txt", "b.txt.gz"]
    assert [member.path for member in members(paths)] == [path.as_posix() for path in by_name(paths).values()]


def test_a_large_file_reads_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "_LARGE", 0)
    monkeypatch.setattr(containers, "_TRAIL", 1)
    path = write(tmp_path / "large.txt", NOISE * 200)
    assert [member.stream.read() for member in members([path])] == [NOISE * 200]
