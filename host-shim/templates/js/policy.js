import { fact } from "copilot:policy/host@1.1.0";

let forbidden;

export const setup = {
  /** @param {string} settings JSON. A thrown string refuses it. */
  configure(settings) {
    const { forbid = ["rm -rf"], ...others } = JSON.parse(settings);
    for (const name of Object.keys(others)) throw `there is no setting named ${name}`;
    forbidden = forbid;
  },
};

export const calls = {
  /**
   * @param {string} tool
   * @param {string} args JSON.
   * @returns {{tag: "allow"} | {tag: "deny" | "ask" | "stop", val: string}}
   */
  check(tool, args) {
    if (tool !== "exec") return { tag: "allow" };
    const { command = "" } = JSON.parse(args);
    const found = forbidden.find((text) => command.includes(text));
    if (found) return { tag: "deny", val: `Commands with ${found} are not allowed.` };
    return fact("chat-type") === "group" ? { tag: "ask", val: `Run ${command}?` } : { tag: "allow" };
  },
};
