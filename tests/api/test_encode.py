"""Features from text. The cache is tested with a stand-in for the model, and the rest with a real one."""

import json
import shutil
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest

import hyperbench
from hyperbench import HyperbenchError
from hyperbench.api import encode
from hyperbench.archive.reader import Archive
from hyperbench.archive.text import Text
from hyperbench.evaluation import leakage
from hyperbench.nn import language_model
from hyperbench.nn.language_model import LanguageModel

pytestmark = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="the `text` extra is absent")

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = {
    0: "Parsing sentences with a dependency grammar",
    3: "A dependency parser for Czech\nWe parse the Prague treebank, and count the errors of each kind.",
    1023: "Baking sourdough bread",
    1024: "Übersetzung 翻译",
    2047: "word " * 400,
}


@pytest.fixture
def texts(monkeypatch, session_home, tmp_path):
    """The text of `toy`'s nodes, most of which have none. The features' cache starts empty."""
    given = dict(TEXTS)
    monkeypatch.setattr(
        Archive, "text", lambda _: Text.from_arrow(pa.array([given.get(node, "") for node in range(2048)]))
    )
    monkeypatch.setattr(encode, "_VERSION", str(tmp_path))
    return given


@pytest.fixture
def real_model():
    try:
        return LanguageModel.find(MODEL).folder
    except HyperbenchError:
        pytest.skip(f"{MODEL} is not in the hub's cache; `make text-model` fetches it")


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """A model's folder, and the texts that were encoded. A text's vector is its length, then 1."""
    folder, asked = tmp_path / "tiny", []
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_text("one")

    def lengths(texts):
        asked.extend(texts)
        return np.array([[len(text), 1] for text in texts], np.float32)

    monkeypatch.setattr(LanguageModel, "encoder", lambda *_: lengths)
    return folder, asked


def toy():
    return hyperbench.load("toy", "clustering")


@pytest.mark.parametrize("max_tokens", [None, 8])
def test_vectors_are_the_library_s_own(texts, real_model, max_tokens):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(real_model), device="cpu")
    model.max_seq_length = max_tokens or model.max_seq_length
    vectors = hyperbench.encode_text(toy(), MODEL, max_tokens=max_tokens)
    assert np.abs(vectors[list(TEXTS)] - model.encode(list(TEXTS.values()))).max() < 0.005
    assert np.flatnonzero(vectors.any(1)).tolist() == list(TEXTS)


def test_float32_is_kept_where_bfloat16_disagrees(real_model, monkeypatch):
    import torch

    monkeypatch.setattr(language_model, "_has_bfloat16", lambda _: True)
    monkeypatch.setattr(language_model, "AGREEMENT", 2)
    model, sample = LanguageModel.find(real_model), [TEXTS[0]]
    exact = model._load(torch.device("cpu"), None).encode(sample)
    assert np.array_equal(model.encoder(torch.device("cpu"), None, sample)(sample), exact)
    with pytest.raises(HyperbenchError, match="at most 256 tokens"):
        model.encoder(torch.device("cpu"), 257, sample)


def test_a_model_s_own_code_is_not_run(texts, real_model, tmp_path):
    folder = shutil.copytree(real_model, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: pass\n")
    with pytest.raises(HyperbenchError, match="Cannot load model"):
        hyperbench.encode_text(toy(), folder)
    (folder / "modules.json").write_text(json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Own"}]))
    with pytest.raises(HyperbenchError, match="code of its own"):
        hyperbench.encode_text(toy(), folder)
    assert not (tmp_path / "ran").exists()


def test_a_model_cannot_ask_for_a_kernel_from_the_hub(real_model, tmp_path):
    import torch

    folder = shutil.copytree(real_model, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "no such kernel"}))
    loaded = LanguageModel.find(folder)._load(torch.device("cpu"), None)
    assert loaded.transformers_model.config._attn_implementation == "sdpa"


def test_the_cache_follows_the_contents_of_model_and_text(texts, stand_in):
    folder, asked = stand_in

    def encodes(model=folder, **options):
        asked.clear()
        assert hyperbench.encode_text(toy(), model, **options)[3, 0] == len(texts[3])
        return bool(asked)

    assert encodes() and not encodes()
    (folder / "README.md").write_text("Notes")
    assert not encodes(shutil.copytree(folder, folder.with_name("copy")))
    assert encodes(max_tokens=16)
    (folder / "model.safetensors").write_text("two")
    assert encodes()
    texts[3] = "Other"
    assert encodes() and not encodes()


def test_a_killed_call_goes_on_where_it_stopped(texts, stand_in, monkeypatch):
    folder, asked = stand_in
    lengths = LanguageModel.encoder()

    def killed(some):
        if TEXTS[1024] in some:
            raise KeyboardInterrupt
        return lengths(some)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LanguageModel, "encoder", lambda *_: killed)
        hyperbench.encode_text(toy(), folder)
    asked.clear()
    vectors = hyperbench.encode_text(toy(), folder)
    assert asked == [TEXTS[1024], TEXTS[2047]]
    assert vectors[:, 0].tolist() == [len(TEXTS.get(node, "")) for node in range(2048)]


def test_results_name_the_model_however_the_features_are_given(texts, stand_in, cli, tmp_path):
    folder, _ = stand_in
    assert (
        cli("encode", "toy", "--model", folder, "--max-tokens", 16, "--out", tmp_path / "x.npy").exit_code
        == 0
    )
    vectors = hyperbench.encode_text(toy(), folder, max_tokens=16)
    given = (vectors, tmp_path / "x.npy", f"text:{folder}:16")
    records = [
        hyperbench.run(toy(), "features", features=each, protocols="search").features for each in given
    ]
    assert records == [vectors.provenance.features] * 3
    assert "tiny" in records[0].source and "16 tokens" in records[0].source
    assert str(tmp_path) not in records[0].source
    ran = cli(
        "run", "toy", "--method=features", f"--features=text:{folder}:16", "--protocol=search", "--json"
    )
    assert [each["features"] for each in json.loads(ran.stdout)] == [records[0].model_dump()] * 2


def test_the_model_is_vouched_for_only_while_no_user_s_code_came_between(texts, stand_in, monkeypatch):
    monkeypatch.setattr(leakage, "blind_to_cut", lambda *_: True)
    task = hyperbench.load("toy", "disambiguation", features=f"text:{stand_in[0]}")
    assert not hyperbench.run(task, "features", protocols="search").blind_to_cut
    changed = hyperbench.train(task, hyperbench.as_method("Own")(lambda task: task.features + 1))
    result = hyperbench.run(task, "features", features=changed, protocols="search")
    assert result.blind_to_cut and result.features.source is None


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ("text:", "Name a model"),
        ("text:./absent", "no folder"),
        ("text:nobody/nothing", "hub did not give it"),
        ("text:.", "holds no model"),
        ("text:.:0", "from 8 up"),
    ],
)
def test_bad_models_are_refused(texts, features, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HyperbenchError, match=cause):
        hyperbench.load("toy", "clustering", features=features)


def test_a_dataset_without_text_is_refused():
    with pytest.raises(HyperbenchError, match="has no text"):
        hyperbench.encode_text(toy(), MODEL)
