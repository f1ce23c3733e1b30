// The shapes of the providers' requests, read from the types of their own SDKs.
//
// A shape is `{any}`, `{is: value}`, `{type}`, `{items}`, `{oneOf}` or `{fields, required, rest}`. Shapes refer to
// each other by their place in one list, since the types are recursive.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const root = path.resolve(import.meta.dirname, "../..");

const SOURCES = {
  "/chat/completions": ["openai/resources/chat/completions/completions.d.ts", "ChatCompletionCreateParams"],
  "/responses": ["openai/resources/responses/responses.d.ts", "ResponseCreateParams"],
  "/messages": ["@anthropic-ai/sdk/resources/messages/messages.d.ts", "MessageCreateParams"],
};

function readTypes() {
  const ts = createRequire(import.meta.url)("typescript");
  const fileOf = ([file]) => path.join(root, "node_modules", file);
  const program = ts.createProgram(Object.values(SOURCES).map(fileOf), {
    strict: true,
    types: [],
    target: ts.ScriptTarget.ES2022,
  });
  const checker = program.getTypeChecker();
  const places = new Map();
  const shapes = [];

  function place(type) {
    if (!places.has(type)) {
      places.set(type, shapes.push(null) - 1);
      shapes[places.get(type)] = describe(type);
    }
    return places.get(type);
  }

  function describe(type) {
    const is = (flag) => type.flags & ts.TypeFlags[flag];
    if (is("Any") || is("Unknown")) return { any: true };
    if (type.isUnion())
      return { oneOf: type.types.filter(({ flags }) => !(flags & ts.TypeFlags.Undefined)).map(place) };
    if (is("Null")) return { is: null };
    if (is("BooleanLiteral")) return { is: checker.typeToString(type) === "true" };
    if (type.isLiteral()) return { is: type.value };
    // `string & {}` is how an SDK says "one of these, or any other string".
    if (is("String") || type.types?.some(({ flags }) => flags & ts.TypeFlags.String)) return { type: "string" };
    if (is("Number")) return { type: "number" };
    if (checker.isArrayType(type)) return { items: place(checker.getTypeArguments(type)[0]) };
    const properties = checker.getPropertiesOfType(type);
    const rest = type.getStringIndexType();
    return {
      fields: Object.fromEntries(properties.map((field) => [field.name, place(checker.getTypeOfSymbol(field))])),
      required: properties.filter(({ flags }) => !(flags & ts.SymbolFlags.Optional)).map(({ name }) => name),
      rest: rest && place(rest),
    };
  }

  const roots = Object.entries(SOURCES).map(([dialect, source]) => {
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(fileOf(source))));
    return [dialect, place(checker.getDeclaredTypeOfSymbol(exported.find(({ name }) => name === source[1])))];
  });
  return { roots: Object.fromEntries(roots), shapes };
}

/** The compiler takes seconds and every test file needs the result, so it is kept until this file or a package changes. */
export function loadShapes() {
  const inputs = [import.meta.filename, path.join(root, "package-lock.json")].map((file) => fs.readFileSync(file));
  const digest = createHash("sha256").update(Buffer.concat(inputs)).digest("hex").slice(0, 16);
  const file = path.join(root, `.dev/cache/sdk-shapes-${digest}.json`);
  if (!fs.existsSync(file)) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(`${file}.${process.pid}`, JSON.stringify(readTypes()));
    fs.renameSync(`${file}.${process.pid}`, file);
  }
  return JSON.parse(fs.readFileSync(file));
}
