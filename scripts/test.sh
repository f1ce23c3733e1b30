# shellcheck shell=bash
# The stages of ./dev test.

QUICK_STAGES=(lint rust component runtime adapter turn)
STAGES=("${QUICK_STAGES[@]}" policies openclaw install macos workflows)
# A second full build would take too much of CI's time.
EXTRA_STAGES=(linux)
TURN_TEST=tests/openclaw/turn.test.mjs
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

test_rust() {
  step "Testing the guest"
  cargo test --release --locked -p copilot-guest
  step "Testing the shim"
  cargo test --release --locked -p copilot-harness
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
  offline_if_root "${NODE_TEST[@]}" --test-timeout=300000 "$TURN_TEST"
}

test_openclaw() {
  local files
  mapfile -t files < <(grep -lE "$STARTS_OPENCLAW" tests/openclaw/*.test.mjs | grep -vx "$TURN_TEST")
  step "Testing in OpenClaw"
  # The timeout bounds a suite as well as a test, and all that share the gateway are one suite.
  offline_if_root "${NODE_TEST[@]}" --test-concurrency=3 --test-timeout=2700000 "${files[@]}"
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

build_test_subjects() {
  build
  fetch_runtime_archive "$(node -p 'process.platform + "-" + process.arch')"
  build_component mistral-call-ids .dev/fixtures/mistral-call-ids.wasm
  build_component rogue-guest .dev/fixtures/rogue-guest.wasm
  build_component rogue-policy .dev/fixtures/rogue-policy.wasm
}

run_tests() {
  local stage built=false known="${STAGES[*]} ${EXTRA_STAGES[*]}"
  (($#)) || set -- "${STAGES[@]}"
  for stage; do
    [[ " $known " == *" $stage "* ]] || die "there is no stage '$stage'; the stages are: $known"
  done
  set_up
  for stage; do
    if [[ ! $stage =~ ^(lint|macos|workflows)$ ]] && ! $built; then
      build_test_subjects
      built=true
    fi
    "test_$stage"
  done
  step "Passed: $*"
}
