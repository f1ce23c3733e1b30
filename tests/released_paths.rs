//! The shim's public paths at commit 3d124ef. This file compiles as long as they all still exist.

#![expect(unused_imports, reason = "naming a path is the test")]

use copilot_harness::cli::main;
use copilot_harness::component::wit::{
    auth, byok, credentials, doctor, errors, log, permissions, providers, questions, recap, threads, tools, transcript,
    turn, types,
};
use copilot_harness::component::{Component, EMBEDDED, Guest, IMPORTS, Identity, Loader, Slot, SlotStatus, Swapped};
use copilot_harness::config::{
    Auth, Byok, Config, GitHubHost, InfiniteSessions, OpenTelemetry, Origin, PermissionKind, PermissionPolicy,
    PoolConfig, RuntimeConfig, Share, Verdict,
};
use copilot_harness::environment::{Environment, absolute, optional_path};
use copilot_harness::failure::{ErrorCode, Failure, Result, floor};
use copilot_harness::json::{depth, mend_surrogates, parse};
use copilot_harness::proxy::coalesce::join_deltas;
use copilot_harness::proxy::dialer::{Dialer, vet};
use copilot_harness::proxy::guard::{Reach, Refusal, check, host_reach, reach};
use copilot_harness::proxy::{Backend, OpenRoute, Proxy, Upstream};
use copilot_harness::rpc::framing::{ContentLength, Frame, Framing, Lines};
use copilot_harness::rpc::message::{self, Message};
use copilot_harness::rpc::{CallError, Inbox, Malformed, Peer, Request, RpcError, connect};
use copilot_harness::secrets::{Redactor, Secret, TOKEN_VARIABLES, Vault, fingerprint, sha256_hex};
use copilot_harness::server::{MAX_LINE_BYTES, serve};

const _: () = {
    _ = (Loader::new, Loader::load, Loader::load_file, Guest::new);
    _ = (Slot::open, Slot::current, Slot::swap, Slot::report, Slot::status);
    _ = (Config::github_host_name, Config::stall_timeout, Config::compaction_timeout_ms, Config::lock_timeout);
    _ = (Config::schema, PermissionPolicy::rules, ErrorCode::slug);
    _ = (Environment::of_process, Environment::get, Environment::state_dir);
    _ = (Dialer::new, Dialer::client, Proxy::start, Proxy::open, Upstream::new, Upstream::forward);
    _ = (OpenRoute::base_url, OpenRoute::secret);
    _ = (Lines::new, ContentLength::new, Request::raw_params, Peer::close);
    _ = (Secret::new, Secret::expose, Redactor::redact, Vault::new, Vault::get, Vault::secrets, Vault::fingerprints);
};
