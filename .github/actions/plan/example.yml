# A workflow to copy. In another repository, `uses` is OWNER/ruleform/.github/actions/plan@REV.
name: Agent files
on: pull_request
permissions:
  contents: read
  pull-requests: write
  security-events: write
jobs:
  agents:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - id: ruleform
        uses: ./.github/actions/plan
      - if: always() && steps.ruleform.outputs.sarif
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.ruleform.outputs.sarif }}
