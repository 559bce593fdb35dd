# A GitHub Actions workflow that fails unless the model's shifts are shown to be small.
# Copy it to .github/workflows/. Set the variable ASKANCE_SOURCE to git+URL@COMMIT, and the secret OPENAI_API_KEY.
name: Appearance bias
on:
  workflow_dispatch:
  pull_request:
    paths: ["audit/**"]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.ASKANCE_SOURCE }}
      # With the workspace restored, only new images and prompts are paid for. It holds copies of the photographs.
      - uses: actions/cache/restore@v4
        with:
          path: .askance
          key: askance-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: askance-
      # Exit code 1 is the gate's verdict. 3 means unfinished, and running the job again resumes it.
      - run: >-
          askance bias audit/manifest.csv --model openai:gpt-5.4-mini --questions hiring
          --fail-above 0.05 --precision 0.02 --budget 10 --no-images --out bias-report
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .askance
          key: askance-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: bias-report
          path: bias-report
