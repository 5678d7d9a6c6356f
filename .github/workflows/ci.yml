name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: Node ${{ matrix.node }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22]
    container:
      # .ci/run takes Chromium and Prometheus from Debian's packages.
      image: node:${{ matrix.node }}-bookworm
      # Tests kill processes, which an init must reap, and bubblewrap needs namespaces that Docker denies by default.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let git read the checkout, which the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install Python
        run: apt-get update -qq && apt-get install -qq --no-install-recommends python3-venv
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: .ci/run
