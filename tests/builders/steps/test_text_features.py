import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from hyperbench.building.source import Job
from hyperbench_builders.steps import text_features
from hyperbench_builders.steps.workspace import stage_in

RANDOM = np.random.default_rng(0)
TITLES = [" ".join(f"Word{int(40 * x**2)}," for x in RANDOM.random(6)) for _ in range(300)]


def features(folder, titles, width, memory=1 << 30):
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.table({"title": pa.array(titles, pa.string())}), folder / "titles.parquet")
    with stage_in(Job((), folder, memory)) as staging:
        return text_features.text_features(staging, folder / "titles.parquet", width)


def test_words():
    texts = pa.array(["skipped", "Self-Tuning R2D2.", None, "ÉCOLE\u2019s\u2014超图"])[1:]
    words = [list(filter(None, row)) for row in text_features.tokenize(texts).to_pylist()]
    assert words == [["self", "tuning", "r2d2"], [], ["école", "s", "超", "图"]]


def test_similarities_equal_a_dense_svd_of_scikit_learn_tfidf(tmp_path):
    weights = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(TITLES).toarray()
    expected = normalize(weights @ np.linalg.svd(weights)[2][:30].T)
    found = features(tmp_path, TITLES, 30).astype(float)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=3e-3)


def test_neither_batches_nor_threads_change_a_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(text_features, "SAMPLE", 100)
    whole = features(tmp_path / "a", TITLES, 8)
    monkeypatch.setattr(text_features, "_BATCH", 7)
    assert np.array_equal(whole, features(tmp_path / "b", TITLES, 8, memory=1 << 27))


def test_small_corpora(tmp_path):
    found = features(tmp_path / "a", ["aa bb", "aa", None, "zz"], 128)
    assert found.shape == (4, 128)
    assert np.abs(found).sum(axis=1).tolist() == [1, 1, 0, 0]
    assert features(tmp_path / "b", ["aa", None], 128) is None
    assert features(tmp_path / "c", [None, ""], 128) is None
