# shellcheck shell=bash
# The stages of ./dev test.

QUICK_STAGES=(lint rust component runtime adapter turn)
STAGES=("${QUICK_STAGES[@]}" policies openclaw install macos workflows)
# A second full build would take too much of CI's time.
EXTRA_STAGES=(linux)
TURN_TEST=tests/openclaw/turn.test.mjs
LONGEST_TEST=tests/openclaw/openclaw.test.mjs
LIVE_TEST=tests/runtime/live.test.mjs
# Most stages run three files at once on two cores, because each file spends much of its time waiting.
NODE_TEST=(node --test --test-reporter=spec)

test_lint() {
  step "Checking Rust's format"
  cargo fmt --all --check
  step "Running clippy"
  cargo clippy --release --locked --workspace --all-targets -- -D warnings
  step "Running Prettier"
  prettier --check .
  step "Running ESLint"
  eslint --max-warnings 0 .
  step "Checking the adapter's types"
  tsc --project host-shim/openclaw
}

test_workflows() {
  have actionlint || install_from_conda_forge actionlint=1.7.12 shellcheck=0.11.0
  step "Running actionlint"
  actionlint
}

# The release profile shares the compiled dependencies. Optimising the crate itself would take longer than its tests.
cargo_test() {
  local crate=$1
  shift
  cargo test --release --locked -p "$crate" --config "profile.release.package.$crate.opt-level=0" "$@"
}

compile_rust_tests() {
  step "Compiling the Rust tests"
  cargo_test copilot-guest --no-run
  cargo_test copilot-harness --no-run
}

test_rust() {
  step "Testing the guest"
  cargo_test copilot-guest
  step "Testing the shim"
  cargo_test copilot-harness
}

test_component() {
  step "Testing the component"
  offline "${NODE_TEST[@]}" --test-concurrency=2 --test-timeout=300000 tests/component/*.test.mjs
}

test_policies() {
  install_from_pypi componentize-py 0.25.1
  step "Testing policies"
  offline "${NODE_TEST[@]}" --test-concurrency=2 --test-timeout=600000 tests/policies/*.test.mjs
}

test_runtime() {
  local file files=()
  for file in tests/runtime/*.test.mjs; do [[ $file == "$LIVE_TEST" ]] || files+=("$file"); done
  step "Testing against the Copilot runtime"
  offline "${NODE_TEST[@]}" --test-concurrency=3 --test-timeout=600000 "${files[@]}"
  step "Testing against GitHub's live service, if OPENCLAW_COPILOT_AGENT_LIVE_TOKEN is set"
  "${NODE_TEST[@]}" "$LIVE_TEST"
}

# A test file that starts OpenClaw names one of these.
STARTS_OPENCLAW='installOpenClaw|stage\.mjs"'

test_adapter() {
  local files
  mapfile -t files < <(grep -LE "$STARTS_OPENCLAW" tests/openclaw/*.test.mjs)
  step "Testing the adapter"
  offline_if_root "${NODE_TEST[@]}" --test-concurrency=3 --test-timeout=300000 "${files[@]}"
}

test_turn() {
  step "Running one turn in a gateway"
  with_openclaw "${NODE_TEST[@]}" --test-timeout=300000 "$TURN_TEST"
}

test_openclaw() {
  local files
  mapfile -t files < <(grep -lE "$STARTS_OPENCLAW" tests/openclaw/*.test.mjs | grep -vx -e "$TURN_TEST" -e "$LONGEST_TEST")
  # Node starts the files in the order of their paths, and an absolute one comes first.
  files+=("$PWD/$LONGEST_TEST")
  step "Testing in OpenClaw"
  # The timeout bounds a suite as well as a test, and all that share the gateway are one suite.
  with_openclaw "${NODE_TEST[@]}" --test-concurrency=3 --test-timeout=2700000 "${files[@]}"
}

test_install() { scripts/check-install; }

# For the registry that the tests run on loopback.
fetch_runtime_archive() {
  local version
  version=$(node -p 'require("./package.json").devDependencies["@github/copilot-sdk"]')
  [[ -f .dev/fixtures/github-copilot-sdk-$1-$version.tgz ]] && return
  step "Fetching the Copilot runtime's archive for $1"
  mkdir -p .dev/fixtures
  npm pack --silent --prefer-offline --pack-destination .dev/fixtures "@github/copilot-sdk-$1@$version"
}

fetch_packages() {
  install_npm_packages
  fetch_runtime_archive "$(node -p 'process.platform + "-" + process.arch')"
}

build_test_subjects() {
  start_aside fetch_packages
  compile_shim
  finish_aside
  write_products
  build_component mistral-call-ids .dev/fixtures/mistral-call-ids.wasm
  build_component rogue-guest .dev/fixtures/rogue-guest.wasm
  build_component rogue-policy .dev/fixtures/rogue-policy.wasm
}

# These stages need no product, and no clock can fail them.
is_static() { [[ $1 =~ ^(lint|macos|workflows)$ ]]; }

run_static_checks() {
  local stage
  for stage; do
    if is_static "$stage"; then "test_$stage"; elif [[ $stage == rust ]]; then compile_rust_tests; fi
  done
}

# The tests often wait, so the static checks run beside them, on whatever processor time they leave.
run_side_by_side() {
  local stage
  start_aside run_static_checks "$@"
  renice -n 19 -g "$aside" >/dev/null 2>&1 || true
  for stage; do
    if is_static "$stage" || [[ $stage == rust ]]; then continue; fi
    "test_$stage"
    if [[ $aside ]] && ! kill -0 "$aside" 2>/dev/null; then finish_aside; fi
  done
  if [[ $aside ]]; then
    step "Waiting for the compiler and the static checks"
    finish_aside
  fi
  if [[ " $* " == *" rust "* ]]; then test_rust; fi
}

run_tests() {
  local stage needs_products=false known="${STAGES[*]} ${EXTRA_STAGES[*]}"
  (($#)) || set -- "${STAGES[@]}"
  for stage; do
    [[ " $known " == *" $stage "* ]] || die "there is no stage '$stage'; the stages are: $known"
    is_static "$stage" || needs_products=true
  done
  set_up_toolchains
  if $needs_products; then
    build_test_subjects
    run_side_by_side "$@"
  else
    install_npm_packages
    run_static_checks "$@"
  fi
  step "Passed: $*"
}
