# Reviews the support matrix on each pull request. It needs no GPU, no secret and no right to write.
name: Support matrix

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the diff needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install ck-matrix
        id: install
        run: python -m pip install . # in another repository, name your clone of ck-matrix or its git URL
      - name: Check the matrix
        run: ck-matrix check --strict --format github
      - name: Check that the page is up to date
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: ck-matrix render --check
      - name: Summarise the change in coverage
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        env:
          # Each label on the pull request passes the flag of the same name.
          LOSS: ${{ contains(github.event.pull_request.labels.*.name, 'allow-loss') && '--allow-loss' || '' }}
          BREAKING: ${{ contains(github.event.pull_request.labels.*.name, 'allow-breaking') && '--allow-breaking' || '' }}
        run: ck-matrix diff ${LOSS:+"$LOSS"} ${BREAKING:+"$BREAKING"} >> "$GITHUB_STEP_SUMMARY"
