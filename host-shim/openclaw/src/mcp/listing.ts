// Reads a server's list of tools one entry at a time, so that an odd entry costs only itself.
import { isRecord, record, text } from "../common/json.ts";
import { errorText } from "../common/log.ts";
import { readInputSchema } from "./schema.ts";

export interface ListedTool {
  name: string;
  /** The name as the server wrote it, with any spaces around it. */
  calledAs: string;
  title?: string;
  description?: string;
  inputSchema: Record<string, unknown>;
}

function isForModels({ _meta }: Record<string, unknown>): boolean {
  const { visibility } = record(record(_meta).ui);
  return !Array.isArray(visibility) || visibility.includes("model");
}

/** Gives the tools that a model can call, and a sentence for each entry that is of no use. */
export function readTools(entries: unknown[]): { tools: ListedTool[]; faults: string[] } {
  const tools: ListedTool[] = [];
  const faults: string[] = [];
  const names = new Set<string>();
  for (const [at, entry] of entries.entries()) {
    const name = text(record(entry).name);
    try {
      if (!name || !isRecord(entry)) throw new Error("it has no name");
      if (names.has(name)) throw new Error("an earlier tool has its name");
      names.add(name);
      if (!isForModels(entry)) continue;
      if (record(entry.execution).taskSupport === "required") throw new Error("it runs only as a task");
      tools.push({
        name,
        calledAs: entry.name as string,
        title: text(entry.title),
        description: text(entry.description),
        inputSchema: readInputSchema(entry.inputSchema),
      });
    } catch (error) {
      faults.push(`tool ${name ? JSON.stringify(name) : at + 1} is left out, because ${errorText(error)}`);
    }
  }
  return { tools, faults };
}
