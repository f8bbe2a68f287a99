import pytest

import hyperbench
from hyperbench.methods import trials
from hyperbench.methods.registry import get_method, method_names


def test_the_best_trial_is_the_default_and_the_authors_settings_stay_reachable():
    tried = [({}, 0.4), ({"layers": 5, "drop": 0.1}, 0.6), ({"layers": 7}, 0.5)]
    record = {"clustering": [trials.Trial(settings=settings, valid_ap=ap) for settings, ap in tried]}
    method = trials.searched(get_method("pcl"), record)
    assert method.budget == 3
    config = method.configure("clustering", {"lr": "0.5"})
    assert (config.layers, config.drop, config.negatives, config.lr) == (5, 0.1, 2, 0.5)
    config = method.configure("clustering", {"lr": "0.5", "published": "true"})
    assert (config.layers, config.drop, config.negatives, config.lr) == (2, 0.4, 2, 0.5)


def test_the_stored_search_repeats_nothing_and_starts_from_the_published_configuration():
    record = trials.read()
    assert set(record) <= set(method_names())
    for name, by_task in record.items():
        method = get_method(name)
        assert method.budget == max(map(len, by_task.values())) <= 8
        for task in by_task:
            configs = [method.configure(task, {"published": True, **each.settings}) for each in by_task[task]]
            assert len(set(configs)) == len(configs)
            assert by_task[task][0].settings == {}


@pytest.mark.parametrize(("name", "budgets"), [("pcl", [8, 1]), ("pcl-plus", [74, 74])])
def test_published_settings_are_not_charged_for_the_equal_search(name, budgets):
    task = hyperbench.load("toy", task="clustering")
    made = [hyperbench.train(task, name, epochs=1, published=published) for published in (False, True)]
    assert [each.provenance.budget for each in made] == budgets
