"""`run` and `evaluate` for several seeds, one's own methods, and the runs that are kept."""

import json
import sys
from importlib import import_module

import numpy as np
import pytest
import torch

import hyperbench
from hyperbench import HyperbenchError, Results
from hyperbench.api import run
from hyperbench.support import code_state

SEARCH = {"protocols": "search"}
MODEL = """
import numpy as np
import hyperbench

@hyperbench.as_method("Noisy", grid={"noise": [3, 0.5]})
def noisy(task, noise=1):
    import scaling
    return task.features + noise * scaling.SCALE * np.random.normal(size=task.features.shape)
"""


@pytest.fixture
def task(session_home):
    return hyperbench.load("toy", "clustering")


@pytest.fixture
def trained(monkeypatch, tmp_path):
    """The seeds that were trained, with no run kept from other tests. Seeds in `.fatal` are killed."""

    class Seeds(list):
        fatal = ()

    def counted(*given, **named):
        if named.get("seed") in seeds.fatal:
            raise KeyboardInterrupt
        seeds.append(named.get("seed"))
        return train(*given, **named)

    seeds, train = Seeds(), run.train
    monkeypatch.setattr(run, "train", counted)
    monkeypatch.setattr(code_state, "of_installation", lambda: str(tmp_path))
    return seeds


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder. Calling it forgets the user's modules, as a new process would have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_model.py").write_text(MODEL)
    (tmp_path / "scaling.py").write_text("SCALE = 1")

    def forget():
        for name in ("own_model", "scaling"):
            sys.modules.pop(name, None)

    yield forget
    forget()


def aps(results):
    return [result.search.ap for result in results]


def test_seeds_are_the_single_runs_and_go_into_one_file(task, trained, cli, tmp_path):
    command = ("run", "toy", "--method=cleora", "--set=width=8", "--protocol=search", "--seed=1", "--seeds=2")
    printed = cli(*command, "--out", tmp_path / "r.json").stdout
    results = Results.load(tmp_path / "r.json")
    assert [(each.task, each.provenance.seed) for each in results] == [
        (name, seed) for seed in (1, 2) for name in ("disambiguation", "clustering")
    ]
    assert trained == [1, 2]
    single = [hyperbench.run(task, "cleora", width=8, seed=seed, **SEARCH).search.ap for seed in (1, 2)]
    assert aps(results[1::2]) == single and single[0] != single[1]
    assert f"{np.mean(single):.4f}" in printed and f"{np.std(single, ddof=1):.4f}" in printed
    trained.clear()
    assert json.loads(cli(*command, "--json").stdout) == results.to_list()
    assert hyperbench.run(["toy"], "cleora", width=8, seed=1, seeds=2, **SEARCH) == results
    assert trained == []


def test_only_the_same_run_is_skipped(task, trained, monkeypatch):
    def runs(on=task, **changes):
        trained.clear()
        hyperbench.run(on, "cleora", **{"seeds": 2, "width": 8} | SEARCH | changes)
        return list(trained)

    trained.fatal = [1]
    with pytest.raises(KeyboardInterrupt):
        runs()
    trained.fatal = []
    assert runs() == [1] and runs() == [] and runs(seeds=3) == [2]
    for change in ({"width": 4}, {"fresh": True}, {"dtype": "float16"}, {"features": np.ones((2048, 2))}):
        assert runs(seeds=1, **change) == [0]
    assert runs(hyperbench.load("toy", "clustering", uncut=True), seeds=1) == [0]
    monkeypatch.setattr(code_state, "of_installation", lambda: "upgraded")
    assert runs(seeds=1) == [0]


@pytest.mark.parametrize(
    ("file", "old", "new", "again"),
    [
        ("own_model.py", "", "", [1]),
        ("own_model.py", "+ noise", "- noise", [0, 1]),
        ("scaling.py", "1", "2", [0, 1]),
    ],
)
def test_one_s_own_runs_outlive_a_kill_but_not_an_edit(
    task, trained, project, tmp_path, file, old, new, again
):
    trained.fatal = [1]
    with pytest.raises(KeyboardInterrupt):
        hyperbench.run(task, "own_model.py", seeds=2, **SEARCH)
    project()
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    trained.fatal, trained[:] = [], []
    hyperbench.run(task, "own_model.py:noisy", seeds=2, **SEARCH)
    assert trained == again
    hyperbench.run(task, "own_model.py", seeds=1, **SEARCH)
    assert trained == [*again, 0]


def test_a_function_is_seeded_and_tuned_on_validation(task, project, cli):
    state = np.random.get_state()[1].copy()
    options = ("--method=own_model.py", "--task=clustering", "--protocol=search", "--json")
    result = json.loads(cli("run", "toy", *options, "--tune", "--seed=4").stdout)
    assert np.array_equal(np.random.get_state()[1], state)
    noise = np.random.RandomState(4).normal(size=task.features.shape)
    assert task.validate(task.features + 0.5 * noise) > task.validate(task.features + 3 * noise)
    expected = task.evaluate(task.features + 0.5 * noise, **SEARCH)
    assert result["protocols"]["search"]["ap"] == pytest.approx(expected.search.ap)
    made = result["provenance"]
    assert (made["method"], made["settings"], made["search"]) == (
        "Noisy",
        {"noise": 0.5},
        {"noise": [3, 0.5]},
    )
    assert json.loads(cli("run", "toy", *options, "--set=noise=0.25").stdout)["provenance"]["settings"] == {
        "noise": 0.25
    }
    assert import_module("own_model").noisy.name == "Noisy"


def test_a_function_that_ranks_is_tuned_too(task):
    @hyperbench.as_method("Signed", grid={"sign": [-1, 1]})
    def signed(task, sign=1):
        unit = task.features / np.linalg.norm(task.features.astype(float), axis=1, keepdims=True)
        searches = task.search("test"), task.search("valid")
        return hyperbench.Rankings(
            *(sign * unit[each.queries] @ unit[each.candidates].T for each in searches)
        )

    result = hyperbench.run(task, signed, tune=True, **SEARCH)
    assert (result.kind, result.provenance.settings) == ("rankings", {"sign": 1})
    assert result.search.ap == pytest.approx(task.evaluate(task.features, **SEARCH).search.ap, abs=1e-4)


class Module(torch.nn.Linear):
    def __init__(self, inputs):
        super().__init__(inputs, 8)

    def forward(self, x, hyperedge_index):
        return super().forward(x)


def test_no_seed_starts_from_another_s_trained_module(task, trained):
    options = {"epochs": 1} | SEARCH
    module = Module(32)
    before = module.weight.clone()
    both = hyperbench.run(task, encoder=module, seeds=2, **options)
    assert torch.equal(module.weight, before)
    assert both[1].sha256 == hyperbench.run(task, encoder=module, seed=1, **options).sha256
    made = hyperbench.run(task, encoder=Module, seed=1, seeds=1, **options)
    torch.manual_seed(1)
    assert made[0].sha256 == hyperbench.run(task, encoder=Module(32), seed=1, **options).sha256


def test_files_are_evaluated_as_seeds(task, cli, tmp_path):
    files = [tmp_path / f"z{seed}.npy" for seed in range(2)]
    for seed, file in enumerate(files):
        np.save(file, task.features + np.random.default_rng(seed).normal(size=task.features.shape))
    tasks = ("--task=clustering", "--task=disambiguation")
    cli("evaluate", "toy", *files, *tasks, "--protocol=search", "--out", tmp_path / "r.json")
    results = Results.load(tmp_path / "r.json")
    assert results[:2] == [task.evaluate(file, **SEARCH) for file in files]
    assert [result.task for result in results[2:]] == ["disambiguation"] * 2
    assert "would overwrite" in cli("evaluate", "toy", *files, *tasks, "--out", files[0]).stderr


def from_uncut(task):
    return hyperbench.train(hyperbench.load("toy", "clustering", uncut=True), "features")


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda task: hyperbench.run(task, "features", seeds=0), "how many"),
        (lambda task: hyperbench.run(task, "features", seeds=[0, 1]), "how many"),
        (lambda task: hyperbench.run(task, "features", seeds=2, out="z.npy"), r"\.save"),
        (lambda task: hyperbench.run([task, "toy"], "features"), "given twice"),
        (lambda task: hyperbench.run([], "features"), "nothing to run"),
        (lambda task: hyperbench.run(task, lambda task: None), "as_method"),
        (lambda task: hyperbench.run(task, "absent.py:x"), "no file"),
        (lambda task: hyperbench.run(task, "scaling.py"), "has no method"),
        (lambda task: hyperbench.run(task, "own_model.py:nosy"), "Did you mean 'noisy'"),
        (lambda task: hyperbench.as_method("A")(lambda task, lr: None), "needs a default"),
        (lambda task: hyperbench.as_method("A")(lambda task, tune=1: None), "Rename it"),
        (
            lambda task: hyperbench.as_method("A", grid={"rl": [1]})(lambda task, lr=1: None),
            "Unknown setting",
        ),
        (lambda task: hyperbench.as_method("A", grid={"lr": 1})(lambda task, lr=1: None), "list of values"),
        (lambda task: hyperbench.run(task, hyperbench.as_method("A")(from_uncut)), "must say so"),
        (lambda task: Results([task.features]), "Evaluate each one"),
    ],
)
def test_mistakes_are_named(task, project, attempt, cause):
    with pytest.raises(HyperbenchError, match=cause):
        attempt(task)
