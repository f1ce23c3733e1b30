// The processes and the disk under a run: it breaks them, measures them, and checks what they leave behind.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as see from "../support/inspect.mjs";
import * as host from "../support/shim.mjs";

const FULL_DISK_MS = 400;
/** A little more than the shim waits before it tries again to write what the disk refused. */
const REWRITE_MS = 6000;

/** Counts an upset's starts and ends, so that a turn can tell whether it overlapped one. */
class Upsets {
  #begun = 0;
  #ended = 0;

  async during(upset) {
    this.#begun++;
    await upset().finally(() => this.#ended++);
  }

  /** Gives a function that says whether one has been under way since this call. */
  watch() {
    const ended = this.#ended;
    return () => this.#begun > ended;
  }
}

export class Machine {
  kills = new Upsets();
  fullDisks = new Upsets();
  #world;
  #check;
  #components;
  #swaps = 0;
  #shims;
  /** A shim that is killed on a full disk takes with it what only its memory held, so the two take turns. */
  #outage = Promise.resolve();
  #rewrittenAt = 0;

  constructor(world, check) {
    [this.#world, this.#check, this.#shims] = [world, check, [world.shim]];
    /** Resolves with the shim that serves. */
    this.shim = Promise.resolve(world.shim);
    const embedded = host.embeddedComponent(host.scratchEnv(world.home));
    this.#components = [embedded, host.withSection(embedded, "copy")].map((bytes, n) =>
      see.writeFile(path.join(world.home, `component-${n}.wasm`), bytes),
    );
  }

  /** Undefined if the shim was killed meanwhile. */
  async call(method, params) {
    const shim = await this.shim;
    return shim.call(method, params).catch((error) => {
      this.#check(shim.gone || error.message.startsWith("HOME_UNUSABLE"), `${method} failed: ${error.message}`);
    });
  }

  swap() {
    return this.call("component/swap", { path: this.#components[++this.#swaps % 2] });
  }

  fullDisk() {
    const fill = async () => {
      this.#world.disk.fill();
      await sleep(FULL_DISK_MS);
      this.#world.disk.free();
      this.#rewrittenAt = Date.now() + REWRITE_MS;
    };
    return (this.#outage = this.#outage.then(() => this.fullDisks.during(fill)));
  }

  async killRuntime(choice) {
    const pids = ((await this.call("status"))?.runtimes ?? []).map(({ pid }) => pid).filter(see.isAlive);
    const pid = pids[Math.floor(choice) % pids.length];
    if (pid) await this.#kill(() => see.isAlive(pid) && process.kill(pid, "SIGKILL"), [pid]);
  }

  killShim() {
    const replace = async (shim) => {
      await this.#kill(() => shim.kill(), see.childrenOf(shim.pid));
      this.#shims.push(await this.#world.addShim());
      return this.#shims.at(-1);
    };
    const rewritten = () => sleep(Math.max(0, this.#rewrittenAt - Date.now()));
    return (this.#outage = this.#outage.then(rewritten).then(() => (this.shim = this.shim.then(replace))));
  }

  async sample() {
    const status = await this.call("status");
    if (!status) return undefined;
    const sizeOf = (file) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    // A folder can be erased while it is being listed.
    const files = await host.until(() => Promise.try(see.filesUnder, this.#world.copilotHome).catch(() => undefined));
    return {
      pid: status.pid,
      rssMb: Math.round(status.rssBytes / 1e5) / 10,
      descriptors: see.isAlive(status.pid) ? fs.readdirSync(`/proc/${status.pid}/fd`).length : 0,
      homeFiles: files.length,
      homeMb: Math.round(files.reduce((sum, file) => sum + sizeOf(file), 0) / 1e5) / 10,
    };
  }

  /** For when every chat has been reset. */
  async checkLeftovers() {
    const shim = await this.shim;
    const { attempts } = await shim.call("status");
    this.#check(attempts === 0, `${attempts} attempts never ended`);
    const children = see.childrenOf(shim.pid);
    await this.#kill(() => shim.stop(), children);
    this.#check((await shim.exited).code === 0, "the shim did not stop cleanly");
    for (const { strays, stderr } of this.#shims) {
      this.#check(strays.length === 0, `a request was answered twice: ${JSON.stringify(strays[0])}`);
      this.#check(!stderr.includes("panicked"), "the shim panicked");
      this.#check(![host.BYOK_KEY, host.GITHUB_TOKEN].some((it) => stderr.includes(it)), "a log holds a secret");
    }
    const files = ["harness", "session-state"].flatMap((it) => see.filesUnder(path.join(this.#world.copilotHome, it)));
    // Usage belongs to the agent, and outlives its chats.
    const left = files.filter((file) => !file.includes("/harness/usage/"));
    const shown = left.slice(0, 20).map((file) => `${file} (${fs.statSync(file).size} bytes)`);
    this.#check(left.length === 0, `${left.length} files are left: ${shown.join(" ")}`);
  }

  checkForSecrets() {
    for (const secret of [host.BYOK_KEY, host.GITHUB_TOKEN]) {
      for (const file of see.filesHolding(this.#world.home, secret)) this.#check(false, `${file} holds a secret`);
    }
  }

  #kill(signal, doomed) {
    return this.kills.during(async () => {
      await signal();
      await host.until(() => !doomed.some(see.isAlive), 5000).catch(() => this.#check(false, `${doomed} lived on`));
    });
  }
}
