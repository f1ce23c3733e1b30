// Every table of the component's cases. Run as a program, it prints them as JSON for the wasmtime test.
import account from "./account.mjs";
import recovery from "./recovery.mjs";
import shaping from "./shaping.mjs";
import threads from "./threads.mjs";
import tools from "./tools.mjs";
import turn from "./turn.mjs";

export const cases = [...account, ...tools, ...threads, ...turn, ...shaping, ...recovery];

if (import.meta.main) console.log(JSON.stringify(cases));
