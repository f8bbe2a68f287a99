import json

import pytest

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
def site(submit, result, cli, board, tmp_path):
    submit(
        "slow",
        result(0.8),
        options=["--seconds", 900, "--command", "python train.py", "--code", "https://example.org"],
    )
    submit("quick", result(0.7), options=["--seconds", 2])
    submit("taught", result(0.6, kind="pair-scores"), options=["--seconds", 40])
    submit(MARKUP, result(0.5), options=["--description", f"</script>{MARKUP}", "--set", f"a={MARKUP}"])
    (board / "plan.json").write_text(json.dumps({"steps": [{"datasets": ["papers"], "methods": ["later"]}]}))
    assert cli("leaderboard", "build").exit_code == 0
    return tmp_path / "site/index.html"


@pytest.fixture
def page(browser, site):
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(site.as_uri()) or trouble.append(request.url))
    page.goto(site.as_uri())
    yield page
    page.close()
    assert trouble == []


def methods(page):
    return page.locator("tbody:visible").evaluate_all("bodies => bodies.map(b => b.dataset.method ?? 'line')")


def test_views_sorting_and_details_from_the_keyboard(page):
    assert page.locator("section:visible h2").inner_text() == "papers@1, disambiguation, hard"
    assert methods(page) == ["slow", "quick", "taught", "line", MARKUP]
    assert page.locator("figure:visible circle").count() == 3 and page.locator("img").count() == 0
    text = page.locator("section:visible").inner_text()
    assert "12,345" in text and "not run yet: later" in text and "python train.py" not in text

    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert methods(page) == ["taught", "line"]
    assert page.locator("td.rank:visible").all_inner_texts() == ["1"]
    assert page.locator("figure:visible circle:visible").count() == 1
    page.reload()
    assert methods(page) == ["taught", "line"]
    page.get_by_text("all", exact=True).click()

    page.get_by_role("button", name="Training").press("Enter")
    assert methods(page) == ["line", "quick", "taught", "slow", MARKUP]
    page.get_by_role("button", name="slow").press("Space")
    assert "python train.py" in page.locator("section:visible").inner_text()
    page.get_by_label("Dataset").select_option("huge@1")
    assert "never been built" in page.locator("section:visible").inner_text()


def test_fits_a_phone_with_every_row_open(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for button in page.locator("[aria-expanded]:visible").all():
        button.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.title() == "hyperbench leaderboard"


def test_build_rewrites_its_own_files_only(site, board, cli):
    assert "| 1 | [slow](https://example.org) | 0.8000 |" in (board / "README.md").read_text()
    assert cli("leaderboard", "build").exit_code == 0
    site.write_text("my home page")
    assert "not written by this command" in cli("leaderboard", "build").stderr
    assert site.read_text() == "my home page"
