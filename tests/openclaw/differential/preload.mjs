// Preloaded into the gateway. OpenClaw keeps only one agent's database worker while it is idle, and checks a database in
// a new process each time it reopens it. With dozens of agents at work that takes most of the run, so here no worker
// counts as the idle one, and none is closed for another.
globalThis[Symbol.for("openclaw.agentDatabaseExecutionOwners")] = {
  owners: new Map(),
  get idle() {
    return undefined;
  },
  set idle(_owner) {},
};
