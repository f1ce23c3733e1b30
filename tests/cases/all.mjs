// Every table of the component's cases. Run as a program, it prints them as JSON for the wasmtime test.
import admission from "./admission.mjs";
import errors from "./errors.mjs";
import headers from "./headers.mjs";
import provider from "./provider.mjs";
import results from "./results.mjs";
import staleness from "./staleness.mjs";
import threads from "./threads.mjs";
import tools from "./tools.mjs";
import turn from "./turn.mjs";
import usage from "./usage.mjs";

export const cases = [admission, headers, tools, results, threads, staleness, turn, usage, provider, errors].flat();

if (import.meta.main) console.log(JSON.stringify(cases));
