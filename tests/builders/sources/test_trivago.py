import csv
import io

import pytest

from hyperbench.errors import HyperbenchError
from tests.builders.raw import hyperedges, labels, read, write

HEADER = (
    "user_id,session_id,timestamp,step,action_type,reference,platform,city,device,"
    "current_filters,impressions,prices"
)
ACTIONS = [
    ("U1", "s1", "clickout item", "10", "Basel, Switzerland"),
    ("U1", "s1", "interaction item image", "10", "Lörrach, Germany"),
    ("U1", "s2", "interaction item deals", "10", "Lörrach, Germany"),
    ("U1", "s2", "search for item", "20", "Washington, D.C., USA"),
    ("U2", "s1", "interaction item rating", "20", "Washington, D.C., USA"),
    ("U2", "s1", "interaction item info", "30", ""),
    ("U2", "s1", "clickout item", "unknown", "Rome, Italy"),
    ("U2", "s1", "clickout item", "", "Rome, Italy"),
    ("U2", "s1", "search for poi", "66", "Rome, Italy"),
    ("", "s3", "clickout item", "10", "Basel, Switzerland"),
]


def dump(folder, before="", header=HEADER, **dialect):
    text = io.StringIO()
    rows = [
        (user, session, 1, 1, action, item, "AU", city, "mobile", "", "1|2", "3|4")
        for user, session, action, item, city in ACTIONS
    ]
    csv.writer(text, **dialect).writerows([header.split(","), *rows[:4], [], *rows[4:]])
    write(folder / "train.csv", before + text.getvalue())
    write(folder / "item_metadata.csv", "item_id,properties\n20,Sauna|Cot|Cot\n10,Sauna\n99,Gym\n")
    return folder


@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"delimiter": ";", "before": "\ufeff"},
        {"header": HEADER.upper(), "before": "My log\n\n", "lineterminator": "\n"},
    ],
)
def test_hotels_by_user(tmp_path, saved):
    source = read(tmp_path, "trivago", dump(tmp_path / "logs", **saved))
    assert hyperedges(source) == {"U1": {10, 20}, "U2": {20, 30}}
    assert labels(source) == {10: "Germany", 20: "USA", 30: None}
    assert source.features.toarray().tolist() == [[0, 0, 1], [1, 0, 1], [0, 0, 0]]
    assert source.dropped == {
        "action that is not a visit": 1,
        "repeated incidence": 2,
        "visit without a hotel id": 2,
        "visit without a user id": 1,
    }


def test_sessions_and_clickouts(tmp_path):
    folder = dump(tmp_path / "logs")
    sessions = {"U1/s1": {10}, "U1/s2": {10, 20}, "U2/s1": {20, 30}}
    assert hyperedges(read(tmp_path, "trivago", folder, group="session")) == sessions
    assert labels(read(tmp_path, "trivago", folder, actions="clickout")) == {10: "Switzerland"}


def test_wrong_files(tmp_path):
    with pytest.raises(HyperbenchError, match=r"train\.csv needs a header.*city"):
        read(tmp_path, "trivago", dump(tmp_path / "logs", header=HEADER.replace("city", "town")))
    with pytest.raises(HyperbenchError, match="no log of actions"):
        read(tmp_path, "trivago", tmp_path / "logs/item_metadata.csv")


def test_sample(tmp_path, real_data):
    folder, expected = real_data / "samples/trivago", {}
    for row in csv.DictReader((folder / "train.csv").read_text(encoding="utf-8").splitlines()):
        if "item" in row["action_type"] and row["reference"].isdigit():
            expected.setdefault(row["user_id"], set()).add(int(row["reference"]))
    source = read(tmp_path, "trivago", folder / "train.csv", folder / "item_metadata.csv")
    assert hyperedges(source) == expected
    assert source.features is None
    log = write(tmp_path / "log.csv", f"{HEADER}\nU,s,1,1,clickout item,5101,AU,,,,,\n")
    assert read(tmp_path, "trivago", log, folder / "item_metadata.csv").features.shape == (1, 157)
