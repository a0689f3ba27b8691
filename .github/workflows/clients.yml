name: Real clients

# The agents change what they load without notice. This finds out before a user does.
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    strategy:
      fail-fast: false
      matrix:
        client: [claude, codex, gemini, copilot, opencode, qwen, pi, kilo, cline, continue, droid]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: sudo apt-get update && sudo apt-get install --yes ripgrep
      - name: Allow the user namespaces that isolate each client
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test --locked --test clients -- --conformance --latest ${{ matrix.client }}
