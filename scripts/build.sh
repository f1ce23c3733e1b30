# shellcheck shell=bash
# The products in dist/, and components made from other guest crates.

build() {
  step "Building the shim and its component (7 to 16 minutes the first time, on two cores)"
  cargo build --release --locked
  mkdir -p dist
  # Renamed into place: a running shim keeps its file, and one that watches the component never sees half of it.
  cp target/release/copilot-harness dist/copilot-harness.new
  mv dist/copilot-harness.new dist/copilot-harness
  dist/copilot-harness component >dist/copilot.wasm.new
  mv dist/copilot.wasm.new dist/copilot.wasm
  node host-shim/openclaw/pack.mjs dist/copilot-harness dist/openclaw-copilot-wasm.tgz
  step "Wrote dist/copilot-harness, dist/copilot.wasm and dist/openclaw-copilot-wasm.tgz"
}

build_component() {
  local crate=$1 out=$2
  step "Building the component $crate"
  cargo build --locked -p "$crate" --target "$WASM_TARGET" --profile guest --target-dir "$COPILOT_GUEST_TARGET_DIR"
  mkdir -p "$(dirname "$out")"
  jco new "$COPILOT_GUEST_TARGET_DIR/$WASM_TARGET/guest/${crate//-/_}.wasm" --output "$out.new"
  mv "$out.new" "$out"
  step "Wrote ${out#"$PWD"/}"
}
