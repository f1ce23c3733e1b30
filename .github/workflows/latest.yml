name: Latest OpenClaw and runtime

on:
  schedule:
    - cron: "17 4 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gateway:
    strategy:
      fail-fast: false
      # One at a time, so that a failure names its cause.
      matrix:
        packages: ["openclaw@latest", "@github/copilot-sdk@latest @github/copilot@latest"]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tools
      - name: Move to the latest release
        run: npm install --save-dev --save-exact --package-lock-only ${{ matrix.packages }}
      - name: Run the gateway tests
        run: ./dev test turn openclaw
