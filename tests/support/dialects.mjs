// Says why a provider would refuse a request: it does not fit the SDK's type, or breaks a rule that no type can hold.
import { loadShapes } from "./sdk-shapes.mjs";

const { roots, shapes } = loadShapes();

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const depth = (fault) => fault.split(":")[0].split(".").length;

function misfits(value, place, at, extensions) {
  const shape = shapes[place];
  const unless = (fits) => (fits ? [] : [`${at}: ${JSON.stringify(value).slice(0, 40)} is not allowed here`]);
  if (shape.any) return [];
  if ("is" in shape) return unless(value === shape.is);
  if (shape.type) return unless(typeof value === shape.type);
  if (shape.oneOf) {
    const tries = shape.oneOf.map((option) => misfits(value, option, at, extensions));
    // The option that was meant is the one whose role or type fits, and then the one that fails furthest in.
    const isOtherKind = (faults) => faults.some((fault) => [`${at}.role`, `${at}.type`].includes(fault.split(":")[0]));
    const rank = (faults) =>
      faults.length === 0 ? Infinity : isOtherKind(faults) ? 0 : depth(faults[0]) + 1 / faults.length;
    return tries.reduce((best, faults) => (rank(faults) > rank(best) ? faults : best));
  }
  if ("items" in shape) {
    if (!Array.isArray(value)) return unless(false);
    return value.flatMap((item, index) => misfits(item, shape.items, `${at}.${index}`, extensions));
  }
  if (!isObject(value)) return unless(false);
  // The APIs take the absence of a field for null.
  const mayBeAbsent = (name) => misfits(null, shape.fields[name], at, extensions).length === 0;
  const missing = shape.required
    .filter((name) => !(name in value || mayBeAbsent(name)))
    .map((name) => `${at}.${name}: missing`);
  const wrong = Object.entries(value).flatMap(([name, field]) => {
    if (extensions.includes(name)) return [];
    const known = Object.hasOwn(shape.fields, name) ? shape.fields[name] : shape.rest;
    return known === undefined ? [`${at}.${name}: unknown key`] : misfits(field, known, `${at}.${name}`, extensions);
  });
  return [...missing, ...wrong];
}

/** From the providers' API references. */
const RULES = {
  "tools is empty": ({ tools }) => tools?.length === 0,
  "tool_choice needs tools": (body) => !body.tools && ("tool_choice" in body || "parallel_tool_calls" in body),
  "stream_options needs stream": (body) => body.stream_options && !body.stream,
  "the thinking budget must be at least 1024 and below max_tokens": ({ thinking, max_tokens }) =>
    thinking?.budget_tokens < 1024 || thinking?.budget_tokens >= max_tokens,
  "at most four blocks may have cache_control": (body) => JSON.stringify(body).split('"cache_control":').length > 5,
};

/** `dialect` is the end of the request's path. A field named in `extensions` may stand anywhere, with any value. */
export function faultsOf(dialect, body, extensions = []) {
  const broken = Object.keys(RULES).filter((rule) => RULES[rule](body));
  return [...misfits(body, roots[dialect], "body", extensions), ...broken];
}
