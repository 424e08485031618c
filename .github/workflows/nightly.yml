# Runs the daily sample, keeps the history from night to night, and publishes the status page.
# First set Settings > Pages > Source to "GitHub Actions".
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each add to their own copy of the history, and one would be lost.
concurrency:
  group: nightly-${{ github.ref }}
  cancel-in-progress: false

jobs:
  test:
    # Another branch's code must not reach the published record.
    if: ${{ github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch }}
    runs-on: ubuntu-latest # has no GPU, so nothing is verified; name a runner that has the device
    timeout-minutes: 120
    outputs:
      page: ${{ steps.page.outcome }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install ck-matrix
        run: python -m pip install '.[kernels]' # in another repository, name your clone or its git URL
      - name: Restore the history
        id: restore
        uses: actions/cache/restore@v4
        with:
          path: reports/history.sqlite
          # A cache entry cannot be changed, so each night saves a new one and restores the newest.
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: Say so if the history starts anew
        if: ${{ steps.restore.outputs.cache-matched-key == '' }}
        run: echo "::warning::No earlier history was found, so failures of earlier nights are not shown."
      - name: Run the daily sample
        run: ck-matrix daily --history --max-time 90m --out "$RUNNER_TEMP/night"

      # The rest matters most after a night that failed.
      - name: Save the history
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: reports/history.sqlite
          key: ${{ steps.restore.outputs.cache-primary-key }}
      - name: Keep a copy of the history, since GitHub may evict the cache
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: history-${{ github.run_attempt }}
          path: reports/history.sqlite
          retention-days: 14
      - name: Keep the night's reports
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: reports-${{ github.run_attempt }}
          path: ${{ runner.temp }}/night
      - name: Show the summary
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: cat "$RUNNER_TEMP/night/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Render the status page
        id: render
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: ck-matrix render --history --out "$RUNNER_TEMP/site/index.html"
      - name: Hand the page over
        id: page
        if: ${{ !cancelled() && steps.render.outcome == 'success' }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site

  # Only this job may write, and it runs none of the repository's code.
  publish:
    needs: test
    if: ${{ !cancelled() && needs.test.outputs.page == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
