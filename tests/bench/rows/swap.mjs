// Swapping the component while chats stream.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import path from "node:path";
import { writeFile } from "../../support/inspect.mjs";
import { embeddedComponent, withSection } from "../../support/shim.mjs";
import { chatWithHistory, Harness, withContenders } from "../contenders.mjs";
import { figure, figureOf, line, under, withinMs } from "../figures.mjs";
import { interleave, tokenDelays } from "../measure.mjs";
import { now, pacedReply } from "../workload.mjs";

const CHATS = 2;
const TOKENS = 200;

/** The component as a file that no cache has seen. */
function newVariant(component, folder) {
  const name = randomUUID();
  return writeFile(path.join(folder, `${name}.wasm`), withSection(component, name));
}

/** The most by which a gap between two tokens exceeded the gap with which the model sent them. */
const longestHoldUp = (delays) => Math.max(...delays.slice(1).map((delay, index) => delay - delays[index]));

/** Streams a reply in each chat, and swaps to `file`, if given, once all of them are streaming. */
async function streamThrough(shim, chats, file) {
  const underWay = chats.map(() => Promise.withResolvers());
  const streams = Promise.all(
    chats.map((chat, index) => tokenDelays(chat, pacedReply(TOKENS), underWay[index].resolve)),
  );
  await Promise.race([streams, Promise.all(underWay.map(({ promise }) => promise))]);
  const start = now();
  const swapped = file && (await shim.call("component/swap", { path: file }));
  const swapTime = now() - start;
  if (file) assert.equal((await shim.call("status")).component.sha256, swapped.component.sha256);
  const holdUp = Math.max(...(await streams).map(({ delays }) => longestHoldUp(delays)));
  return { swapTime, holdUp, pause: swapped?.pauseMicros / 1000 };
}

export function swap(bench, route) {
  return withContenders(bench, route, [Harness], async ([harness]) => {
    const component = embeddedComponent();
    const known = [newVariant(component, harness.home), newVariant(component, harness.home)];
    for (const path of known) await harness.shim.call("component/swap", { path });
    const chats = await Promise.all(Array.from({ length: CHATS }, () => chatWithHistory(harness)));

    const files = [() => undefined, () => newVariant(component, harness.home), (round) => known[round % 2]];
    const [calm, fresh, cached] = await interleave(files, { rounds: bench.rounds(15) }, (fileFor, round) =>
      streamThrough(harness.shim, chats, fileFor(round)),
    );

    const pauses = [...fresh, ...cached].map(({ pause }) => pause);
    const linesFor = (kind, samples) => [
      line({ measure: `Swap time, ${kind}`, ours: figureOf("Harness", samples, "swapTime") }),
      line({
        measure: `Swap: longest hold-up in a stream, ${kind}`,
        ours: figureOf("Harness", samples, "holdUp"),
        other: figureOf("No swap", calm, "holdUp"),
        target: withinMs(1),
      }),
    ];
    return [
      line({
        measure: "Swap: the pause, by the shim's clock",
        ours: figure("Harness", pauses),
        target: under(1, "ms"),
      }),
      ...linesFor("a new file", fresh),
      ...linesFor("a file compiled before", cached),
    ];
  });
}
