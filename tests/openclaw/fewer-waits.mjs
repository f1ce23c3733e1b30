// Preloaded into a busy gateway, to remove two of OpenClaw's waits that have no bearing on what either runtime does.

// OpenClaw keeps only one agent's database worker while it is idle, and checks a database in a new process each time it
// reopens it. With dozens of agents at work that takes most of the run, so here no worker counts as the idle one.
globalThis[Symbol.for("openclaw.agentDatabaseExecutionOwners")] = {
  owners: new Map(),
  get idle() {
    return undefined;
  },
  set idle(_owner) {},
};

// OpenClaw waits a second between its calls about a chat, and three in a group. The mock of Telegram has no rate limit.
globalThis[Symbol.for("openclaw.telegram.accountThrottlers")] = new (class extends Map {
  set(token, throttler) {
    throttler.transformer = (send, ...call) => send(...call);
    return super.set(token, throttler);
  }
})();
