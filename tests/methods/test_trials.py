import pytest

import hyperbench
from hyperbench.methods import trials
from hyperbench.methods.registry import get_method, method_names


def test_the_best_trial_is_the_default_and_the_authors_settings_stay_reachable():
    tried = [({}, 0.4), ({"layers": 5, "drop": 0.1}, 0.6), ({"layers": 7}, 0.5)]
    record = {"clustering": [trials.Trial(settings=settings, valid_ap=ap) for settings, ap in tried]}
    method = trials.searched(get_method("pcl"), record)
    assert method.budgets == {"disambiguation": 8, "clustering": 3}
    config = method.configure("clustering", {"lr": "0.5"})
    assert (config.layers, config.drop, config.negatives, config.lr) == (5, 0.1, 2, 0.5)
    config = method.configure("clustering", {"lr": "0.5", "published": "true"})
    assert (config.layers, config.drop, config.negatives, config.lr) == (2, 0.4, 2, 0.5)


def test_the_stored_search_repeats_nothing_and_starts_from_the_published_configuration():
    record = trials.read()
    assert set(record) <= set(method_names())
    for name, by_task in record.items():
        method = get_method(name)
        for task in by_task:
            assert method.budgets[task] == len(by_task[task]) == 8
            configs = [method.configure(task, {"published": True, **each.settings}) for each in by_task[task]]
            assert len(set(configs)) == len(configs)
            assert by_task[task][0].settings == {}


@pytest.mark.parametrize(
    ("name", "task", "budgets"),
    [
        ("pcl", "clustering", [8, 1]),
        ("pcl-plus", "clustering", [74, 74]),
        ("pcl-plus", "disambiguation", [57, 57]),
    ],
)
def test_a_run_is_charged_for_the_search_behind_its_own_defaults(name, task, budgets):
    task = hyperbench.load("toy", task=task)
    made = [hyperbench.train(task, name, epochs=1, published=published) for published in (False, True)]
    assert [each.provenance.budget for each in made] == budgets
