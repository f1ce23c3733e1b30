# shellcheck shell=bash
# Finds or installs Rust, Node and the other tools. Only rustup's targets are installed outside the checkout.

RUST_VERSION=1.96.0
WASM_TARGET=wasm32-unknown-unknown
TOOLCHAIN=$PWD/.dev/toolchain
export PYTHON_TOOLS=$PWD/.dev/python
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

has_target() { [[ -d $(rustc --print target-libdir --target "$1") ]]; }

add_target_with_rustup() {
  have rustup && [[ ! -x $TOOLCHAIN/bin/rustc ]] || return
  step "Adding the $1 target with rustup"
  rustup target add "$1" && has_target "$1"
}

# For a mirror of conda-forge that lacks the target. The result is laid out as rustup would lay it out.
compile_standard_library() {
  local target=$1 crate=$CARGO_TARGET_DIR/std libdir
  install_from_conda_forge "rust-src=$RUST_VERSION"
  step "Compiling Rust's standard library for $target"
  mkdir -p "$crate/src"
  printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$crate/Cargo.toml"
  : >"$crate/src/lib.rs"
  RUSTC_BOOTSTRAP=1 cargo build -Zbuild-std --release --target "$target" --manifest-path "$crate/Cargo.toml" \
    --target-dir "$crate/target"
  libdir=$(rustc --print target-libdir --target "$target")
  mkdir -p "$libdir"
  cp "$crate/target/$target"/release/deps/*.{rlib,rmeta} "$libdir"
}

add_target() {
  has_target "$1" || add_target_with_rustup "$1" || install_from_conda_forge "rust-std-$1=$RUST_VERSION" ||
    compile_standard_library "$1"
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
  micromamba "$verb" --yes --root-prefix "$PWD/.dev/mamba" --prefix "$TOOLCHAIN" --override-channels -c conda-forge "$@" &&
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

has_python() { python3 -c 'import ensurepip, venv' 2>/dev/null; }

install_from_pypi() {
  local name=$1 version=$2
  compgen -G "$PYTHON_TOOLS/lib/*/site-packages/${name//-/_}-$version.dist-info" >/dev/null && return
  has_python || install_from_conda_forge python=3.12
  step "Installing $name $version from PyPI into .dev/python"
  [[ -x $PYTHON_TOOLS/bin/pip ]] || python3 -m venv --clear "$PYTHON_TOOLS"
  "$PYTHON_TOOLS/bin/pip" install --quiet --disable-pip-version-check "$name==$version"
}

# Zig compiles C and links for any platform and any version of glibc.
install_zig() {
  install_from_pypi ziglang 0.15.2
  install_from_pypi cargo-zigbuild 0.24.1
  export CARGO_ZIGBUILD_PYTHON_PATH=$PYTHON_TOOLS/bin/python
  export CARGO_ZIGBUILD_CACHE_DIR=$PWD/.dev/cache/zigbuild ZIG_GLOBAL_CACHE_DIR=$PWD/.dev/cache/zig
}

set_up_toolchains() {
  have cc || die "Rust needs a C compiler; install one (on Debian or Ubuntu: apt install build-essential)"
  local missing=()
  rust_is_recent && { has_target "$WASM_TARGET" || add_target_with_rustup "$WASM_TARGET"; } ||
    missing+=("rust=$RUST_VERSION" "rust-std-$WASM_TARGET=$RUST_VERSION")
  node_is_recent || missing+=(nodejs=26)
  ((${#missing[@]} == 0)) || install_from_conda_forge "${missing[@]}"
  step "Using $(rustc --version | cut -d' ' -f1,2) and Node $(node --version)"
}

set_up() {
  set_up_toolchains
  install_npm_packages
}
