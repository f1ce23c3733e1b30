name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, test: .ci/run }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, test: .ci/run }
          # The other stages' tests read /proc or preload a library.
          - { platform: darwin-arm64, runner: macos-15, test: ./dev test rust turn install }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names the package's version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version host-shim/openclaw/package.json)"
      - uses: ./.github/actions/tools
      - name: Build and test
        run: ${{ matrix.test }}
      - name: Collect the packages
        run: |
          mkdir -p release/files
          mv dist/npm release/
          mv dist/openclaw-copilot-wasm.tgz release/files/openclaw-copilot-wasm-for-${{ matrix.platform }}.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: release/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - name: Publish to npm, the shims first so that the plugin never lacks one
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          # npm expands the variable, so the token is never in the file.
          echo "${registry#https:}:_authToken=\${NPM_TOKEN}" >.npmrc
          for package in ./*/npm/openclaw-copilot-wasm-*.tgz ./linux-x64/npm/openclaw-copilot-wasm.tgz; do
            npm publish "$package"
          done
      - name: Publish the files on GitHub
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." ./*/files/*.tgz
