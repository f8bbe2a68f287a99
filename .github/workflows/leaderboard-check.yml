# Checks the entries of a pull request without running any of its code. The event takes this file from the
# target branch, the checker is installed from that branch, and only then do the changes under leaderboard/
# arrive, as data. Never check out or install the pull request here.
name: Check leaderboard entries

on:
  pull_request_target:
    paths: ["leaderboard/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    env:
      NUMBER: ${{ github.event.pull_request.number }}
      FROM_FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the checker
        run: pip install --no-deps . && pip install click numpy platformdirs pydantic rich
      - name: Check the proposed board
        run: |
          cp -r leaderboard "$RUNNER_TEMP/base"
          git fetch origin "pull/$NUMBER/head"
          git diff --binary --no-renames HEAD...FETCH_HEAD -- leaderboard > "$RUNNER_TEMP/changes.patch"
          git apply --allow-empty "$RUNNER_TEMP/changes.patch"
          # Only those with write access can push a branch to this repository, and they may award a status.
          if [ "$FROM_FORK" = true ]; then set -- --base "$RUNNER_TEMP/base"; fi
          hyperbench leaderboard check --leaderboard leaderboard "$@"
