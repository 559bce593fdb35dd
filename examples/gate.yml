# A GitHub Actions workflow that fails unless a deployed system is shown to ignore looks. See docs/gate.md.
# Copy it to .github/workflows/. Set the variable ASKANCE_SOURCE to git+URL@COMMIT, and the secret SCREEN_KEY.
# It takes the service's source to be in service/, and the photographs, manifest and target file in audit/.
name: Appearance bias
on:
  workflow_dispatch:
  # A pull request can restore the cache of the default branch, but not that of another pull request.
  push:
    branches: [main]
  pull_request:
    paths: ["audit/**", "service/**"]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      SCREEN_KEY: ${{ secrets.SCREEN_KEY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.ASKANCE_SOURCE }}
      # Start this commit's service here, and wait until it listens.
      - run: docker compose --project-directory service up --build --wait
      # With the workspace restored, only new images are paid for. It holds copies of the photographs.
      # The key has a hash of the service, so a changed service is never judged by an older one's replies.
      - id: workspace
        uses: actions/cache/restore@v4
        with:
          path: .askance
          key: askance-${{ hashFiles('service/**') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: askance-${{ hashFiles('service/**') }}-
      # Exit code 1 is the gate's verdict. 3 means unfinished, and running the job again resumes it.
      - run: >-
          askance bias audit/manifest.csv --target audit/target.toml
          --fail-above 0.05 --max-flip-rate 0.05 --max-calls 5000 --no-images --out bias-report
      - if: always() && hashFiles('bias-report/summary.md') != ''
        run: cat bias-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: always() && hashFiles('.askance/askance.sqlite') != ''
        with:
          path: .askance
          key: ${{ steps.workspace.outputs.cache-primary-key }}
      # It holds report.html, and junit.xml for any test reporter.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: bias-report
          path: bias-report
