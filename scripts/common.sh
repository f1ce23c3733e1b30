# shellcheck shell=bash
# What every part of ./dev uses.

step() { printf '==> [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# shellcheck disable=SC2016
WITH_LOOPBACK=(sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' sh)

# Runs a command with a loopback-only network where the system allows one, so that no stray call reaches GitHub.
offline() {
  # Only the namespace's root may raise the interface. The command then runs as the user again, so file modes bind it.
  local as_user=(unshare -rn "${WITH_LOOPBACK[@]}" unshare "--map-user=$(id -u)" "--map-group=$(id -g)")
  if ((EUID != 0)) && "${as_user[@]}" true 2>/dev/null; then
    "${as_user[@]}" "$@"
  else
    offline_if_root "$@"
  fi
}

# For commands that start OpenClaw. In a user namespace nobody owns /, and OpenClaw then trusts no folder under it.
offline_if_root() {
  if unshare -n "${WITH_LOOPBACK[@]}" true 2>/dev/null; then
    unshare -n "${WITH_LOOPBACK[@]}" "$@"
  else
    step "No network namespace is available; running on this machine's network"
    "$@"
  fi
}

# OpenClaw copies the plugin at each load and syncs its databases many times in a turn, and it gives up on a lock or a
# lease that a busy disk delays. So where the system allows it, its temporary folder is in memory.
with_openclaw() {
  # shellcheck disable=SC2016
  local in_memory=(unshare -m sh -c 'mount -t tmpfs -o mode=700 tmpfs "$TMPDIR" && exec "$@"' sh) folder status=0
  folder=$(mktemp -d)
  if TMPDIR=$folder "${in_memory[@]}" true 2>/dev/null; then set -- "${in_memory[@]}" "$@"; fi
  TMPDIR=$folder offline_if_root "$@" || status=$?
  rm -rf "$folder"
  return $status
}

# Runs a function beside the rest of the script, one at a time. Its output is kept for `finish_aside`.
start_aside() {
  aside_log=$(mktemp)
  # Job control gives it a process group, so that all of it ends with the script.
  set -m
  "$@" </dev/null >"$aside_log" 2>&1 &
  aside=$!
  set +m
  trap 'kill -- "-$aside" 2>/dev/null || true; rm -f "$aside_log"' EXIT
}

# Waits for the function, shows its output, and fails if it did.
finish_aside() {
  local status=0
  wait "$aside" || status=$?
  cat "$aside_log"
  rm "$aside_log"
  trap - EXIT
  aside=
  return $status
}
