# A GitHub Actions workflow that fails when a model gets worse. Copy it to .github/workflows/ and see docs/ci.md.
name: Evaluate the model

# Not on pull_request: a fork's code must never run beside patients' photographs.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: gpu-evaluation

jobs:
  evaluate:
    runs-on: [self-hosted, linux, "${{ vars.GFUSE_GPU_LABEL || 'gpu' }}"]
    timeout-minutes: 60
    env:
      DATA: ${{ vars.GFUSE_DATA }} # the labelled test set, on the runner
      RUN: ${{ vars.GFUSE_RUN }} # the run folder, on the runner or in this repository
      # A folder for each attempt, so that a job which fails early never shows an earlier one's pass.
      OUT: evaluation-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Install gfuse with GPU support
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install ".[gpu]"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"

      - name: Evaluate
        run: |
          gfuse evaluate "${DATA:?set the variable GFUSE_DATA}" --run "${RUN:?set the variable GFUSE_RUN}" \
            --out "$OUT" --device gpu \
            --require 'auc>=0.9' --require 'sensitivity>=0.85' --require 'specificity>=0.85'

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles(format('{0}/summary.md', env.OUT)) != '' }}
        run: cat "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"

      # report.html and exhibits.json hold thumbnails of the worst errors, so they stay on the runner.
      - name: Keep the scores
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: evaluation
          path: |
            ${{ env.OUT }}/junit.xml
            ${{ env.OUT }}/metrics.json
            ${{ env.OUT }}/summary.md
