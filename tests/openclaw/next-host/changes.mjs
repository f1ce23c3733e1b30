// What OpenClaw's migration pages announce for January 2027, built on the functions of the installed release. Each
// successor answers on a later turn of the event loop, and checks what the pages demand of its caller.
import { setTimeout as sleep } from "node:timers/promises";
import { nextHost, VERSION } from "./control.mjs";

const DELAY_MS = 10;
const host = nextHost(process.env.NEXT_HOST);
/** The attempts that the plugin has not returned from, as OpenClaw gave them, by run. */
const attempts = new Map();

/** The plugin may catch the error, so a breach is recorded too. */
function demand(condition, what) {
  if (condition) return;
  host.record(`breach: ${what}`);
  throw new Error(`breach: ${what}`);
}

const later =
  (name, run) =>
  async (...args) => {
    host.record(name);
    do await sleep(DELAY_MS);
    while (host.settings().stalls.includes(name));
    if (host.settings().fails.includes(name)) throw new Error(`${name} has failed`);
    return run(...args);
  };

/** A view of `real` with these members changed. One that is undefined, or that the settings name, is gone. */
function view(real, changes = {}) {
  const get = (name) => {
    if (host.settings().lacks.includes(name)) return undefined;
    return Object.hasOwn(changes, name) ? changes[name] : real[name];
  };
  return new Proxy({}, { get: (_, name) => get(name) });
}

/** A name that is gone, unless the settings keep it. */
function retired(real, name) {
  const call = (...args) => (host.record(name), real[name](...args));
  return { [name]: host.settings().keepsOlder ? call : undefined };
}

const replaced = (real, older, successor = `${older}Async`, run = (...args) => real[older](...args)) => ({
  ...retired(real, older),
  [successor]: later(successor, run),
});

/** A command starts without a config, which a gateway and a turn have prepared. */
let isConfigCold = process.argv.includes("copilot");

const changeConfig = (real) => ({
  ...retired(real, "getRuntimeConfig"),
  readRuntimeConfig() {
    const config = !isConfigCold && real.getRuntimeConfigSnapshot();
    demand(config, "the config was read before it was prepared");
    return config;
  },
  captureRuntimeConfigAsyncReader: () =>
    later("captureRuntimeConfigAsyncReader", () => ((isConfigCold = false), real.getRuntimeConfig())),
});

/** The preparations that have been handed to a harness, with what it has done with each. */
const preparations = new WeakMap();

function prepare(assertCurrent) {
  const state = {};
  const preparation = {
    assertCurrent,
    prepareCurrent: later("prepareCurrent", () => void (state.isPrepared = true)),
    compatAssertCurrent() {
      demand(state.isPrepared, "a message's last check came before its preparation had finished");
      host.record("compatAssertCurrent");
      assertCurrent();
      state.isChecked = true;
    },
  };
  preparations.set(preparation, state);
  return preparation;
}

/** The installed release calls the older methods, so these are made to call the successors. */
function injectThroughSuccessors(injection) {
  for (const older of ["queueMessage", "claimPendingUserInputAnswer", "cancelPendingUserInput"]) {
    const name = `${older}Async`;
    demand(injection[name], `a run has no ${name}`);
    injection[older] = async (...args) => {
      const [assertCurrent, kind] = args.splice(-2);
      const preparation = prepare(assertCurrent);
      host.record(name);
      const result = await injection[name](...args, preparation, kind);
      demand(result === false || preparations.get(preparation).isChecked, `${name} acted without checking the policy`);
      return result;
    };
  }
}

const answersQuestions = (real, name) => ({
  async [name](params) {
    const state = preparations.get(params.authority?.toolAuthorityPreparation);
    demand(state, `${name} was not given the host's preparation`);
    await sleep(DELAY_MS);
    const acted = await real[name](params);
    state.isChecked ||= acted;
    return acted;
  },
});

const changeHarnessRuntime = (real) => ({
  OPENCLAW_VERSION: VERSION,
  ...replaced(real, "resolveModelAuthMode"),
  ...replaced(real, "runAgentEndSideEffects", undefined, (params) => {
    demand(attempts.has(params.ctx.runId), "a turn ended without awaiting its side effects");
    real.runAgentEndSideEffects(params);
  }),
  ...replaced(real, "buildWatchedSessionsHarnessContext", "prepareWatchedSessionsHarnessContext", (params) => {
    demand(params.assertCurrent, "watched sessions were read without assertCurrent");
    params.assertCurrent();
    return host.settings().watched ?? real.buildWatchedSessionsHarnessContext(params);
  }),
  ...answersQuestions(real, "claimPendingAgentQuestionAnswer"),
  ...answersQuestions(real, "cancelPendingAgentQuestionForSession"),
  // OpenClaw finds a run's right to ask by the identity of its capabilities.
  runAgentHarnessGatewayQuestion: ({ delivery, ...params }) =>
    real.runAgentHarnessGatewayQuestion({ ...params, delivery: attempts.get(params.runId) ?? delivery }),
  setActiveEmbeddedRun(sessionId, handle, ...rest) {
    injectThroughSuccessors(handle.messageInjectionV2);
    return real.setActiveEmbeddedRun(sessionId, handle, ...rest);
  },
});

function changeSessions({ SessionManager: Real }) {
  class SessionManager {
    #real;
    #isBusy = false;

    static open = retired(Real, "open").open;
    static openAsync = later("openAsync", async (target) => new SessionManager(await Real.openAsync(target)));
    static openModelContextAsync = (...args) => Real.openModelContextAsync(...args);

    constructor(real) {
      this.#real = real;
    }
    getBranch = () => this.#real.getBranch();
    resetLeaf = () => this.#real.resetLeaf();
    branchAsync(id) {
      return this.#change("branchAsync", () => this.#real.branch(id));
    }
    appendMessageAsync(message) {
      return this.#change("appendMessageAsync", () => this.#real.appendMessage(message));
    }
    #change(name, run) {
      demand(!this.#isBusy, `${name} was called before the last change had settled`);
      this.#isBusy = true;
      return later(name, run)().finally(() => (this.#isBusy = false));
    }
  }
  return { SessionManager };
}

const SUBPATHS = {
  "agent-harness": (real) => replaced(real, "createOpenClawCodingTools"),
  "agent-harness-runtime": changeHarnessRuntime,
  "agent-harness-tool-runtime": (real) => replaced(real, "createAgentHarnessToolSurfaceRuntime"),
  "agent-sessions": changeSessions,
  "command-auth-native": (real) => ({
    ...replaced(real, "resolveCommandAuthorization"),
    ...replaced(real, "resolveStoredModelOverride"),
  }),
  "provider-auth": (real) => replaced(real, "ensureAuthProfileStore"),
  "runtime-config-snapshot": changeConfig,
  "session-store-runtime": (real) => ({
    ...replaced(real, "getSessionEntry"),
    ...replaced(real, "listSessionEntries"),
    ...retired(real, "patchSessionEntry"),
  }),
  "tts-runtime": (real) => retired(real, "buildTtsSystemPromptHint"),
};

export function changeSubpath(subpath, load) {
  if (subpath === "infra-runtime" || host.settings().lacks.includes(subpath)) {
    throw new Error(`Package subpath './plugin-sdk/${subpath}' is not defined by "exports"`);
  }
  const real = load();
  return view(real, SUBPATHS[subpath]?.(real));
}

export function changeRuntime(real) {
  const session = () => {
    const store = real.agent.session;
    return view(store, {
      ...replaced(store, "getSessionEntry"),
      ...replaced(store, "patchSessionEntry", "prepareSessionEntryPatch", ({ prepare, ...target }) => {
        demand(prepare && !target.update, "a patch was not given as `prepare`");
        return store.patchSessionEntry({ ...target, update: prepare });
      }),
    });
  };
  const buildSystemPromptHintAsync = later("buildSystemPromptHintAsync", async (...args) =>
    (await import("openclaw/plugin-sdk/tts-runtime")).buildTtsSystemPromptHint(...args),
  );
  return view(real, {
    tasks: undefined,
    tts: view({ buildSystemPromptHintAsync }),
    get agent() {
      return view(real.agent, { session: session() });
    },
  });
}

export function changeCapabilities(real) {
  const changed = { ...real, ...replaced(real, "createToolSurface") };
  for (const name of host.settings().lacks) delete changed[name];
  return changed;
}

export function changeApi(api) {
  const change = (harness) => ({
    ...harness,
    runAttempt(attempt) {
      attempts.set(attempt.runId, attempt);
      return harness
        .runAttempt({ ...attempt, hostCapabilities: changeCapabilities(attempt.hostCapabilities) })
        .finally(() => attempts.delete(attempt.runId));
    },
  });
  return view(api, {
    get runtime() {
      return changeRuntime(api.runtime);
    },
    registerAgentHarness: (harness) => api.registerAgentHarness(change(harness)),
  });
}
