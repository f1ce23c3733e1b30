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
