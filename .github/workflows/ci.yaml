name: CI
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # A new release can break divcap without any commit.
permissions:
  contents: read
jobs:
  ci:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: oldest Python with pinned releases, image: "python:3.11-bookworm", pins: constraints.txt}
          - {name: newest Python with newest releases, image: "python:latest", pins: ""}
    runs-on: ubuntu-latest
    container: ${{ matrix.image }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run PINS=${{ matrix.pins }}
      # The tests never download, so they skip the built-in model unless they are given its tagger.
      - name: Fetch the built-in model's tagger
        run: |
          DIVCAP_CACHE=/tmp/fetched .venv/bin/divcap data --weights yamnet --weights-only
          ls /tmp/fetched/yamnet/*.tflite
      - name: Caption with the built-in model
        run: DIVCAP_MIRROR=/tmp/fetched/yamnet .venv/bin/python -m pytest tests/divcap/test_first_use.py
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - run: bash .github/train-and-caption
