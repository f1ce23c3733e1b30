# shellcheck shell=bash
# Finds or installs Rust, Node and the npm packages. Only rustup's wasm target is installed outside the checkout.

WASM_TARGET=wasm32-unknown-unknown
TOOLCHAIN=$PWD/.dev/toolchain
export PATH=$PWD/node_modules/.bin:$TOOLCHAIN/bin:$PATH
export COPILOT_GUEST_TARGET_DIR=$PWD/target/guest-build
# The scripts read their products from target/, wherever the user's cargo config would put them.
export CARGO_TARGET_DIR=$PWD/target
# Panic messages name their source file, and what we ship must not name the folders of the machine that built it.
export CARGO_ENCODED_RUSTFLAGS=--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo$'\x1f'--remap-path-prefix=$PWD=.

rust_is_recent() {
  [[ $(rustc --version 2>/dev/null) =~ ^rustc\ 1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 96)) &&
    cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null
}

has_wasm_target() { [[ -d $(rustc --print target-libdir --target "$WASM_TARGET") ]]; }

add_wasm_target() {
  have rustup || return
  step "Adding the $WASM_TARGET target with rustup"
  rustup target add "$WASM_TARGET" && has_wasm_target
}

node_is_recent() {
  have npm && [[ $(node --version 2>/dev/null) =~ ^v([0-9]+)\.([0-9]+) ]] || return
  local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
  ((major == 24 && minor >= 16 || major == 26 && minor >= 1 || major > 26))
}

install_from_conda_forge() {
  have micromamba || die "this needs Rust 1.96+ (with clippy, rustfmt and the $WASM_TARGET target) and Node 24.16+ or 26.1+.
Either install micromamba, and ./dev fetches what is missing ($*) into .dev/toolchain:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
or install them yourself, from https://rustup.rs and https://nodejs.org"
  local verb=create
  [[ ! -d $TOOLCHAIN/conda-meta ]] || verb=install
  step "Installing $* from conda-forge into .dev/toolchain"
  micromamba "$verb" --yes --root-prefix "$PWD/.dev/mamba" --prefix "$TOOLCHAIN" --override-channels -c conda-forge "$@"
  hash -r
}

install_npm_packages() {
  local stamp=node_modules/.lock-checksum wanted
  wanted=$(cksum <package-lock.json)
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  step "Installing npm packages (OpenClaw and the Copilot runtime, about 1 GB)"
  npm ci --no-audit --no-fund
  echo "$wanted" >"$stamp"
}

# For the test of a policy in Python.
install_componentize_py() {
  local version=0.25.1 env=$PWD/.dev/python
  [[ $("$env/bin/componentize-py" --version 2>/dev/null) == *" $version" ]] && return
  python3 -c 'import ensurepip, venv' 2>/dev/null || install_from_conda_forge python=3.12
  step "Installing componentize-py $version from PyPI into .dev/python"
  python3 -m venv --clear "$env"
  "$env/bin/pip" install --quiet --disable-pip-version-check "componentize-py==$version"
}

set_up() {
  have cc || die "Rust needs a C compiler; install one (on Debian or Ubuntu: apt install build-essential)"
  local missing=()
  rust_is_recent && { has_wasm_target || add_wasm_target; } || missing+=(rust=1.96.0 "rust-std-$WASM_TARGET=1.96.0")
  node_is_recent || missing+=(nodejs=26)
  ((${#missing[@]} == 0)) || install_from_conda_forge "${missing[@]}"
  step "Using $(rustc --version | cut -d' ' -f1,2) and Node $(node --version)"
  install_npm_packages
}
