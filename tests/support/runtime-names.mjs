// The words that a Copilot runtime may take for a tool's name: those it lists, and those its library holds.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { frame, onFrames } from "./framing.mjs";
import { filesUnder } from "./inspect.mjs";
import { scratchEnv } from "./shim.mjs";

/** Resolves with `use(call)`, where `call(method, params)` asks the runtime directly. */
async function withRuntime(program, home, use) {
  const env = {
    ...scratchEnv(home),
    // A world's shim uses the same cache, so the full build unpacks only once.
    XDG_CACHE_HOME: path.join(home, ".cache"),
    COPILOT_DISABLE_KEYTAR: "1",
    COPILOT_OFFLINE: "true",
    COPILOT_MODEL: "unused",
    COPILOT_PROVIDER_BASE_URL: "http://provider.invalid",
  };
  const args = ["--headless", "--no-auto-update", "--stdio", "--no-auto-login"];
  const child = spawn(program, args, { cwd: home, env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const waiting = [];
  onFrames(child.stdout, (message) => message.method || waiting[message.id](message));
  async function call(method, params = {}) {
    const reply = new Promise((resolve) => child.stdin.write(frame({ id: waiting.push(resolve) - 1, method, params })));
    const { result, error } = await Promise.race([reply, exited.then(() => ({ error: { message: "it exited" } }))]);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }
  try {
    await call("connect");
    return await use(call);
  } finally {
    child.stdin.end();
    await exited;
  }
}

/** The constant lists of words in a 64-bit ELF library built from Rust, which keeps each as an address and a length. */
function wordLists(elf) {
  const [PROGBITS, RELA] = [1, 4];
  const number = (at) => Number(elf.readBigUInt64LE(at));
  const sections = Array.from({ length: elf.readUInt16LE(0x3c) }, (_, n) => number(0x28) + n * 64).map((at) => ({
    type: elf.readUInt32LE(at + 4),
    address: number(at + 16),
    offset: number(at + 24),
    size: number(at + 32),
  }));
  const loaded = sections.filter(({ type, address }) => type === PROGBITS && address);
  function offsetOf(target) {
    const section = loaded.find(({ address, size }) => target >= address && target < address + size);
    return section && target - section.address + section.offset;
  }

  const relocations = sections.find(({ type }) => type === RELA);
  const words = new Map();
  for (let at = relocations.offset; at < relocations.offset + relocations.size; at += 24) {
    const [slot, start] = [offsetOf(number(at)), offsetOf(number(at + 16))];
    const word = slot && start && number(slot + 8) <= 64 && elf.toString("latin1", start, start + number(slot + 8));
    if (word && /^[\w-]+$/.test(word)) words.set(slot, word);
  }
  const lists = [];
  for (const slot of [...words.keys()].sort((a, b) => a - b)) {
    if (!words.has(slot - 16)) lists.push([]);
    lists.at(-1).push(words.get(slot));
  }
  return lists;
}

/** All of the library's words would take minutes to try, so these are the ones that keep company with tools. */
function namesInLibrary(file, builtIn) {
  const library = fs.readFileSync(file);
  const listed = wordLists(library).filter((list) => list.some((word) => builtIn.includes(word)));
  const text = library.toString("latin1");
  const quoted = [...text.matchAll(/`([a-z]+(?:_[a-z]+)+)[`(]/g)].filter(({ index }) =>
    /\btools?\b/.test(text.slice(index - 400, index + 400)),
  );
  const enumerated = (text.match(/ tools: [a-z_, ]+/g) ?? []).join().matchAll(/([a-z]+(?:_[a-z]+)+)/g);
  const sourceFiles = text.matchAll(/\/src\/tool(?:s|_handlers)\/(\w+)\.rs/g);
  return [
    // Lists of settings lie next to lists of tools, and are told apart by their camel case.
    ...listed.flat().filter((word) => /^[a-z]/i.test(word) && !/^[a-z]+[A-Z]/.test(word)),
    ...[...quoted, ...enumerated, ...sourceFiles].map(([, name]) => name),
  ];
}

/**
 * `builtIn` are the tools that the runtime owns up to, and `varying` those of them that only some of `models` get.
 * `mentioned` come from its library, which also knows tools that it lists nowhere.
 */
export async function namesKnownTo(program, home, models) {
  const namesOf = ({ tools }) => tools.map(({ name }) => name);
  const [described, ...byModel] = await withRuntime(program, home, async (call) => {
    const { sessionId } = await call("session.create", { workingDirectory: home });
    const lists = models.map((model) => call("tools.list", { model }));
    return (await Promise.all([call("session.tools.getBuiltinDescriptors", { sessionId }), ...lists])).map(namesOf);
  });
  const builtIn = [...new Set([...described, ...byModel.flat()])];
  const varying = [...new Set(byModel.flat())].filter((name) => !byModel.every((list) => list.includes(name)));
  const library = [path.dirname(program), path.join(home, ".cache")]
    .flatMap(filesUnder)
    .find((file) => path.basename(file) === "runtime.node");
  return { builtIn, varying, mentioned: namesInLibrary(library, builtIn) };
}
