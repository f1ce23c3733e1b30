# shellcheck shell=bash
# The products in dist/, and components made from other guest crates.

# The oldest that GitHub's runtime runs on.
export GLIBC=2.28

compile_shim() {
  local linker=
  if [[ $OSTYPE == linux-gnu ]] && { has_python || have micromamba; }; then
    install_zig
    # Only the last link differs, so the tests and clippy share every compiled library with this build.
    linker=$PWD/scripts/link-for-old-glibc
  elif [[ $OSTYPE == linux-gnu ]]; then
    step "Without Python's venv or micromamba, the shim will need this machine's glibc rather than $GLIBC"
  fi
  step "Building the shim and its component (7 to 16 minutes the first time, on two cores)"
  cargo rustc --release --locked -p copilot-harness --bin copilot-harness -- ${linker:+-C "linker=$linker"}
}

# Writes a shim's packages to a folder: as a file, for npm, and as a git repository.
pack() {
  local shim=$1 folder=$2 name=openclaw-copilot-wasm
  node host-shim/openclaw/pack.mjs "$shim" "$folder/$name.tgz" --npm "$folder/npm" --git "$folder/$name.git"
}

write_products() {
  mkdir -p dist
  # Renamed into place: a running shim keeps its file, and one that watches the component never sees half of it.
  cp target/release/copilot-harness dist/copilot-harness.new
  mv dist/copilot-harness.new dist/copilot-harness
  dist/copilot-harness component >dist/copilot.wasm.new
  mv dist/copilot.wasm.new dist/copilot.wasm
  pack dist/copilot-harness dist
  step "Wrote dist/copilot-harness, dist/copilot.wasm, and the plugin as dist/openclaw-copilot-wasm.tgz"
}

build() {
  compile_shim
  write_products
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
