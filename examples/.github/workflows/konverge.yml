# Plans a pull request and applies a merge. Copy it to .github/workflows in the repository of your manifests.
# It signs in by OIDC, so the repository holds no AWS keys. docs/ci.md has the two roles and the variables.
name: konverge

on:
  pull_request:
    paths: ["manifests/**"]
  push:
    branches: [main]
    paths: ["manifests/**"]

permissions:
  contents: read
  id-token: write
  pull-requests: write

# Two applies at once would supersede each other.
concurrency: konverge-${{ github.ref }}

jobs:
  konverge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4

      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ github.event_name == 'push' && vars.KONVERGE_APPLY_ROLE || vars.KONVERGE_PLAN_ROLE }}

      - name: Install konverge
        env:
          ARCHIVE: ${{ vars.KONVERGE_ARCHIVE }}
        run: |
          aws s3 cp "$ARCHIVE" - | tar -xz -C "$RUNNER_TEMP" konverge
          echo "$RUNNER_TEMP" >>"$GITHUB_PATH"

      - name: Plan
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          status=0
          konverge plan manifests --prune -o markdown >plan.md || status=$?
          if [ -s plan.md ]; then gh pr comment "$PULL_REQUEST" --body-file plan.md; fi
          exit "$status"

      - name: Apply
        if: github.event_name == 'push'
        run: konverge apply manifests --prune --yes --wait
