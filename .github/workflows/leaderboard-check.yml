# Checks the entries of a pull request. The checker is installed from the target branch, and only then do the
# changes under leaderboard/ arrive, as data. GitHub takes this file itself from the pull request, so a pass
# says nothing about one that also changes .github/. The job has no secrets, and its token only reads.
name: Check leaderboard entries

on:
  pull_request:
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
          ref: ${{ github.base_ref }}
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
