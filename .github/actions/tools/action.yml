name: Tools
description: Installs what ./dev expects to find on a machine.

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v5
      with:
        node-version: 26
        cache: npm
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - name: Install Rust
      shell: bash
      run: |
        rustup toolchain install 1.96.0 --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
        rustup default 1.96.0
    - uses: Swatinem/rust-cache@v2
    - name: Allow the tests their loopback-only network
      if: runner.os == 'Linux'
      shell: bash
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
