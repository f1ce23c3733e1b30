# shellcheck shell=bash
# Building for, and checking, platforms other than this machine's.

# Cross builds compile their build scripts with other flags, so in target/release they would evict the native ones.
CROSS_DIR=$CARGO_TARGET_DIR/cross
EMULATION=$PWD/.dev/emulation

build_linux_arm64() {
  local target=aarch64-unknown-linux-gnu
  install_zig
  add_target $target
  step "Building the shim for Linux on arm64"
  "$PYTHON_TOOLS/bin/cargo-zigbuild" zigbuild --release --locked --target "$target.$GLIBC" --target-dir "$CROSS_DIR"
  mkdir -p dist/linux-arm64
  cp "$CROSS_DIR/$target/release/copilot-harness" dist/linux-arm64/
  pack dist/linux-arm64/copilot-harness dist/linux-arm64
  step "Wrote the plugin for Linux on arm64 as dist/linux-arm64/openclaw-copilot-wasm.tgz"
}

# Linking needs Apple's SDK, so from another system the code can only be checked.
test_macos() {
  local target=aarch64-apple-darwin
  install_zig
  add_target $target
  step "Running cargo check, with clippy's lints, for macOS on arm64"
  "$PYTHON_TOOLS/bin/cargo-zigbuild" clippy --release --locked --all-targets --target $target \
    --target-dir "$CROSS_DIR" -- -D warnings
}

install_emulation() {
  [[ -x $EMULATION/bin/qemu-execve-aarch64 ]] && return
  have micromamba || die "this stage needs micromamba, to fetch qemu and glibc $GLIBC"
  step "Installing qemu and glibc $GLIBC from conda-forge into .dev/emulation"
  micromamba create --yes --root-prefix "$PWD/.dev/mamba" --prefix "$EMULATION" --override-channels -c conda-forge \
    qemu-execve-aarch64 "sysroot_linux-aarch64=$GLIBC" "sysroot_linux-64=$GLIBC" libgcc-devel_linux-aarch64 \
    libstdcxx-devel_linux-aarch64
}

test_linux() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "this stage runs on Linux x64"
  install_emulation
  build_linux_arm64
  fetch_runtime_archive linux-arm64
  step "Running turns on glibc $GLIBC: on x64, and on arm64 under qemu"
  offline "${NODE_TEST[@]}" --test-timeout=900000 tests/platforms/linux.test.mjs
}
