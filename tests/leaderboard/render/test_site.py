"""The site in Chromium, used as a visitor would."""

import json
import re
import shlex
from html import unescape
from itertools import permutations

import pytest

import hyperbench
from hyperbench.methods.registry import get_method

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    from docs.screenshot import CHROMIUM, chromium

    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(submit, result, provenance, plan, add_listing, cli, tmp_path):
    add_listing("hotels", digest="b" * 64, counts={"num_classes": 0})
    plan(
        core=["papers", "hotels"], floors=["features"], steps=[{"datasets": ["papers"], "methods": ["later"]}]
    )
    about = [
        "--description",
        "Takes its time.",
        "--command",
        "python train.py",
        "--code",
        "https://example.org",
    ]
    submit("slow", result(0.8), result(0.4, digest="b" * 64), options=["--seconds", 900, *about])
    submit(None, result(0.7, provenance=provenance("features", seconds=2)))
    submit("twin", result(0.7, noise=1), options=["--seconds", 2])
    submit("taught", result(0.6), options=["--seconds", 40, "--track", "supervised"])
    submit(MARKUP, result(0.5), options=["--description", f"</script>{MARKUP}", "--set", f"a={MARKUP}"])
    submit("old", result(0.9, without=["search"]))
    assert cli("leaderboard", "build").exit_code == 0
    return tmp_path / "site/index.html"


@pytest.fixture(scope="module")
def tab(browser):
    permissions = ["clipboard-read", "clipboard-write"]
    tab = browser.new_context(has_touch=True, permissions=permissions).new_page()
    tab.set_default_timeout(10_000)
    tab.trouble = []
    tab.on("pageerror", lambda error: tab.trouble.append(error))
    tab.on("request", lambda request: request.url.startswith("file:") or tab.trouble.append(request.url))
    return tab


@pytest.fixture
def visit(tab, tmp_path):
    def go(address="", width=1280, height=800):
        tab.set_viewport_size({"width": width, "height": height})
        tab.goto(f"{(tmp_path / 'site/index.html').as_uri()}#{address}")
        return settled(tab)

    yield go
    assert tab.trouble == []


def settled(page):
    """After the events that a change of address has queued."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return page


def names(page):
    return settled(page).locator("tbody:visible").evaluate_all("bodies => bodies.map(b => b.dataset.name)")


def text(page):
    return settled(page).locator("body").inner_text()


def copied(page, button):
    button.press("Enter")
    page.get_by_text("Copied").first.wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_first_visit_says_what_this_is_and_who_leads(site, visit):
    page = visit()
    for words in (
        "A benchmark for",
        "slow leads overall",
        "find the other. slow leads.",
        "others of its class",
        "line to beat",
    ):
        assert words in text(page)
    assert names(page) == ["slow", "features", "twin", "taught", MARKUP]
    assert "Left out, as they have no ranked entries yet: papers clustering." in text(page)
    assert page.locator("img").count() == 0


def test_the_overall_table_groups_and_sorts_by_task(site, submit, result, cli, visit):
    submit("twin", result(0.9, task="clustering"))
    submit("taught", result(0.3, task="clustering"), options=["--track", "supervised"])
    cli("leaderboard", "build")
    page = visit()
    assert "never seen in training. twin leads." in text(page)
    cells = page.locator("tbody[data-name=twin]:visible td").all_inner_texts()
    assert cells == ["1.7", "2 of 3", "2.0", "0.700", "-", "1.0", "0.900"]
    page.locator("[data-sort=papers-clustering]").click()
    assert names(page)[:2] == ["twin", "taught"]


def test_a_method_has_a_view_of_its_results(site, visit):
    page = visit()
    page.get_by_role("link", name="slow").first.click()
    assert (
        "Takes its time." in text(page) and page.get_by_role("link", name="https://example.org").is_visible()
    )
    rows = [row.split("\t")[:3] for row in page.locator("tbody:visible").all_inner_texts()]
    assert rows == [
        ["papers@1, disambiguation", "1 of 5", "0.8000"],
        ["hotels@1, disambiguation", "1 of 1", "0.4000"],
    ]
    page.get_by_role("link", name="papers@1").click()
    assert "python train.py" in text(page) and "not run yet: later" in text(page)
    assert get_method("features").summary in text(visit("page=methods"))


def test_licence_download_and_submitting_are_a_link_away(site, visit, cli):
    page = visit()
    page.get_by_role("link", name="Datasets", exact=True).click()
    assert settled(page).evaluate("scrollY") == 0
    assert all(words in text(page) for words in ("CC-BY-4.0", "hyperbench download papers@1", "12,345"))
    page.get_by_role("link", name="Submit").click()
    assert "hyperbench submit" in text(page)
    for command in page.locator("code:visible").all_inner_texts():
        assert not command.startswith("hyperbench") or cli(*shlex.split(command)[1:], "--help").exit_code == 0
    targets = page.locator("a[href^='#']").evaluate_all("links => links.map(a => a.hash.slice(1))")
    assert {target.split("&open")[0] for target in targets} <= set(
        re.findall(r'<section id="(.*?)"', unescape(site.read_text()))
    )

    assert "/blob/" not in site.read_text()
    cli("leaderboard", "build", "--repository", "https://example.org/repo.git")
    assert 'href="https://example.org/repo/blob/HEAD/docs/leaderboard.md"' in site.read_text()
    assert "http(s)" in cli("leaderboard", "build", "--repository", "javascript:x").stderr


def test_the_address_holds_the_view_and_back_undoes_a_step(site, visit):
    page = visit("dataset=papers")
    by_ap = names(page)
    page.get_by_role("button", name="paper", exact=True).click()
    assert (by_paper := names(page)) == ["slow", "features", "twin", MARKUP, "taught"] != by_ap
    page.get_by_role("button", name="paper", exact=True).click()
    assert names(page) == [MARKUP, "features", "twin", "slow", "taught"]
    page.get_by_label("Track").select_option("supervised")
    page.reload()
    assert names(page) == ["taught"] and page.locator("td.rank:visible").all_inner_texts() == ["1"]
    page.go_back()
    assert names(page)[0] == MARKUP
    page.go_back()
    assert names(page) == by_paper
    page.go_back()
    assert names(page) == by_ap
    assert names(visit("dataset=papers%401&task=disambiguation&protocol=paper&track=all")) == by_paper


def test_an_address_gives_its_dataset_or_a_message(site, visit):
    assert "hotels@1, disambiguation" in text(visit("dataset=hotels"))
    assert "hotels has no clustering table." in text(visit("dataset=hotels&task=clustering"))
    assert "There is no dataset hotel." in text(visit("dataset=hotel"))
    assert "There is no method fast." in text(visit("method=fast"))
    assert "never been built" in text(visit("dataset=huge"))


def test_sorting_leaves_the_line_to_beat_apart(site, visit):
    page = visit("dataset=papers")
    line = page.locator("p.line:visible")
    before = line.bounding_box()
    page.get_by_role("button", name="Training").press("Enter")
    assert names(page) == ["features", "twin", "taught", "slow", MARKUP]
    assert (line.inner_text(), line.bounding_box()) == ("Line to beat: 0.7000, features", before)


def test_every_point_can_be_named_and_no_label_covers_one(site, visit):
    figure = visit("dataset=papers").locator("figure:visible")
    readout = figure.locator("output")
    figure.locator("circle.supervised").tap()
    assert readout.inner_text() == "taught: AP 0.6000, 40 s"
    figure.get_by_role("button", name="twin").tap()  # Its point lies on another.
    assert readout.inner_text() == "twin: AP 0.7000, 2.0 s"
    figure.get_by_role("button").first.focus()
    for number, name in enumerate(["slow", "features", "twin", "taught"], 1):
        assert readout.inner_text().startswith(f"{name}: ")
        assert figure.locator("g.chosen").get_attribute("data-point") == str(number)
        figure.page.keyboard.press("Tab")
    boxes = figure.locator("text.label, circle:not(.ring)").evaluate_all(
        "all => all.map(each => ({label: each.tagName == 'text', ...each.getBoundingClientRect().toJSON()}))"
    )
    assert sum(box["label"] for box in boxes) == 4
    for a, b in permutations(boxes, 2):
        apart = any(p["right"] <= q["left"] or p["bottom"] <= q["top"] for p, q in ((a, b), (b, a)))
        assert apart or not a["label"]


def test_each_point_of_a_crowd_names_itself(submit, result, cli, visit):
    for number in range(4):
        submit(f"net {number}", result(0.7 - number / 100), options=["--seconds", 20 + number])
    submit("far", result(0.1), options=["--seconds", 0.1])
    cli("leaderboard", "build")
    figure = visit("dataset=papers").locator("figure:visible")
    for number in range(4):
        box = figure.locator("circle:not(.ring)").nth(number).bounding_box()
        figure.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert figure.locator("output").inner_text().startswith(f"net {number}: ")


def test_the_steps_to_submit_lead_to_a_row(task, cli, visit, monkeypatch):
    monkeypatch.setattr(hyperbench, "load", lambda *_, **__: task)
    cli("leaderboard", "build")
    _, code, *commands = visit("page=submit").locator(".command code:visible").all_inner_texts()
    exec(code, {})
    for command in commands:
        outcome = cli(*shlex.split(command.replace("dblp", "board-test"))[1:])
        assert outcome.exit_code == 0, outcome.output
    page = visit("method=my-net")
    page.reload()
    page.get_by_role("link", name="board-test@1").click()
    assert names(page) == ["My net"] and "Seed 2" in text(page)


def test_a_row_shows_the_choices_behind_its_own_scores(submit, result, provenance, cli, visit):
    chosen = {"search": {"epochs": 0}, "paper/0": {"epochs": 70}}
    made = provenance("mlp", track="supervised", chosen=chosen)
    submit(None, result(kind="pair-scores", without=["search"], provenance=made))
    cli("leaderboard", "build")
    shown = text(visit("dataset=papers&open=papers-v1-disambiguation-mlp"))
    assert "epochs=70 for paper/0" in shown and "epochs=0" not in shown and "untrained" not in shown


def test_tables_and_commands_can_be_taken_away_by_keyboard(site, visit, cli):
    page = visit("dataset=papers")
    show = ("leaderboard", "show", "papers", "--task", "disambiguation", "--format")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").press("Enter")
    assert download.value.path().read_text() == cli(*show, "csv").stdout
    page.get_by_role("button", name="slow").first.press("Enter")
    assert copied(page, page.locator(".details:visible").get_by_role("button")) == "python train.py"
    page.reload()
    latex = copied(page, page.get_by_role("button", name="Copy LaTeX"))
    assert "1 & slow & 0.8000" in latex and cli(*show, "latex").stdout.startswith(latex)


def test_a_filtered_table_is_taken_away_as_it_is_shown(site, visit, cli):
    page = visit("dataset=papers&track=supervised")
    latex = copied(page, page.get_by_role("button", name="Copy LaTeX"))
    assert "1 & taught & 0.6000" in latex and "slow" not in latex
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    show = ("leaderboard", "show", "papers", "--task", "disambiguation", "--track", "supervised")
    assert download.value.path().read_text() == cli(*show, "--format", "csv").stdout


def test_each_seed_s_command_gives_the_score_beside_it(task, submit, cli, visit):
    options = {"tune": True, "pairs": False, "epochs": 2, "width": 8}
    results = [hyperbench.run(task, "hgnn", seed=seed, **options) for seed in range(3)]
    submit(None, *results)
    cli("leaderboard", "build")
    page = visit("dataset=board-test")
    page.get_by_role("button", name="hgnn").click()
    runs = settled(page).locator(".run:visible").all()
    for run, made in zip(runs, results, strict=True):
        assert f"lr={made.provenance.settings['lr']}" in run.inner_text()
    again = json.loads(cli(*shlex.split(runs[2].locator("code").inner_text())[1:], "--json").stdout)
    assert again["sha256"] == results[2].sha256 != results[0].sha256
    assert runs[2].locator("b").inner_text() == f"{again['protocols']['search']['ap']:.4f}"


def test_a_small_phone_shows_results_and_no_empty_dataset(site, visit):
    for address in ("", "dataset=papers"):
        page = visit(address, 320, 568)
        third = page.locator("tbody:visible").nth(2).bounding_box()
        assert third["y"] > 0 and third["y"] + third["height"] <= 568
    assert page.locator("[name=dataset] option:not([hidden])").all_inner_texts() == ["papers@1", "hotels@1"]
    opened = [f"dataset=papers&open=papers-v1-disambiguation-{name}" for name in ("features", "old")]
    for address in ("", "page=datasets", "page=methods", "page=submit", "method=slow", *opened):
        assert visit(address, 320, 568).evaluate("document.documentElement.scrollWidth") <= 320, address
    assert "It has no search score." in text(page)


def test_build_rewrites_its_own_files_only(site, board, cli):
    assert "| 1 | [slow](https://example.org) | 0.8000 |" in (board / "README.md").read_text()
    assert cli("leaderboard", "build").exit_code == 0
    site.write_text("my home page")
    assert "not written by this command" in cli("leaderboard", "build").stderr
    assert site.read_text() == "my home page"
