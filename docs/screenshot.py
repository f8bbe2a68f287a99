"""Retake docs/leaderboard.png from the checkout's board: `python docs/screenshot.py`.

It needs playwright, and Chromium on PATH.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from hyperbench.leaderboard.board import Board, published_folder
from hyperbench.leaderboard.render import site

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


if __name__ == "__main__":
    if CHROMIUM is None:
        sys.exit("Chromium is not on PATH. Install it, then run this again.")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_content(site.page(Board.open(published_folder())))
        page.screenshot(path=Path(__file__).with_name("leaderboard.png"))
