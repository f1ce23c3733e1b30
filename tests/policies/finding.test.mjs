// What `redact` finds, and what it leaves alone. Every value is invented.
import assert from "node:assert/strict";
import { test } from "node:test";
import { redactSensitiveText } from "openclaw/plugin-sdk/logging-core";
import { randomFrom } from "../faults/plan.mjs";
import { succeeded } from "../support/inspect.mjs";
import { chunkWith } from "../support/openclaw-chunks.mjs";
import { worldFor } from "../support/shim.mjs";
import { assertCases } from "./support.mjs";

/** In `marked`, `«kind|text»` is a text that must give way to the label of that kind. */
function redaction(marked, settings, rest) {
  const text = marked.replace(/«\w*\|(.*?)»/gs, "$1");
  const redacted = marked.replace(/«(\w*)\|.*?»/gs, (_, kind) => `[${`redacted ${kind}`.trim()}]`);
  const answer = text === redacted ? { outcome: "allow" } : { outcome: "rewrite", text: redacted };
  return { export: "rewrite", input: { place: "prompt", text }, settings, ...answer, ...rest };
}

// Put together here, so that no scanner takes this file for a leak.
const random = "aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5";
const pem = (edge) => `-----${edge} RSA PRIVATE ${"KEY"}-----`;

test("redact finds the usual secrets and personal data", (t) =>
  assertCases(
    t,
    "redact",
    [
      "Mail «email|a.b+c@mail.example.co.uk». Or <«email|zoë@bücher.de»>, '«email|o'neil@example.com»'",
      "请写信给«email|li@example.cn»谢谢",
      String.raw`{"text":"one\n«email|nina@example.com»\n«secret|ghp_${random}»\n«phone|+44 20 7946 0958»"}`,
      ...["ghp_", "github_pat_", "sk-ant-api03-", "xoxb-", "AIza", "eyJ"].map(
        (start) => `a «secret|${start}${random}».`,
      ),
      `Authorization: Bearer «secret|${random}/x+y==»`,
      `bot 123456789:«secret|AA${random}»`,
      "postgres://admin:«secret|p4ss!word»@db:5432/app",
      'DB_PASSWORD=«secret|correcthorse»\n"apiKey": "«secret|two words»", token: «secret|abc123def»',
      `${pem("BEGIN")}\n«secret|MIIE${random}\n${random}==»\n${pem("END")}\nafter`,
      `${pem("BEGIN")}\n«secret|MIIE${random}»`,
      `${pem("BEGIN")}\n> Proc-Type: 4,ENCRYPTED\n> \n> «secret|${random}»\n> «secret|${random}»\n> «secret|AQAB»\nThat is all.`,
      String.raw`1: "${pem("BEGIN")}\n«secret|${random}»\n" +${"\n"}2: "«secret|${random}»`,
      `"SecretAccessKey": "«secret|${random}»", SECRET_KEY_BASE=«secret|${random}» password := "«secret|it's \\" mine»"`,
      String.raw`{\"password\":\"«secret|hunter two»\"} 'secret' => '«secret|abcdefg»'`,
      `basic «secret|YWRtaW46aHVudGVyMg==», \x1b[32m«secret|ghp_${random}» redis://u:«secret|p@ssw0rd»@localhost`,
      "«email|nguyễn@example.com»",
      "Call «phone|+1 (415) 555-0132», «phone|(415) 555-0132» or «phone|415-555-0132».",
      "Pay «card|4111 1111 1111 1111» 12/28, «card|378282246310005» or «card|5555-5555-5555-4444».",
      "To «iban|GB82 WEST 1234 5698 7654 32» or «iban|DE89370400440532013000» EUR, SSN «ssn|078-05-1120»",
    ].map((marked) => redaction(marked)),
  ));

test("redact leaves ordinary text and code alone", (t) =>
  assertCases(
    t,
    "redact",
    [
      "npm i left-pad@1.3.0 @types/node; ssh me@localhost; @alice, see https://example.com/a:b@c",
      "2026-12-29T12:00:00+01:00, 1767009600000, 1767009600000123, 0.4111111111111111, 4111 1111 1111 1112, 1+23456789",
      "password: string; token = getToken(1); secret = ${SECRET_1}; max_token=100; npm_config_registry_url_setting",
      "commit 4917a2f4917a2f4917a2f4917a2f4917a2f4917a, id 123e4567-e89b-12d3-a456-426614174000, 10.0.0.1, GB82 WEST",
      "git@github.com:org/repo.git logo@2x.png getty@tty1.service 20261229123457_users.rb 4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1",
      '+2026-12-29 10:00\n+1767009600000\n"nextPageToken": "CAoQAA12", token: Uint8Array, Basic AuthenticationProvider',
      `input("Password: ") + ask("name"); line.startsWith("${pem("BEGIN")}") && more(text); // ----- next part`,
      "-----BEGIN CERTIFICATE-----\nMIIE\n-----END CERTIFICATE-----",
    ].map((marked) => redaction(marked)),
  ));

test("redact follows its settings, and a private key through the lines of a stream", (t) => {
  const line = (marked) => {
    const { input, ...rest } = redaction(marked, {}, { run: "stream" });
    return { ...rest, input: { ...input, place: "reply" } };
  };
  return assertCases(t, "redact", [
    redaction("«ip|10.0.0.1»: source:«ip|10.0.0.2:80», «ip|2001:db8::1»; std::fs 12:30 a@b.org", { kinds: ["ip"] }),
    redaction("«|ORD-1234» and ORD-x", { patterns: [String.raw`ORD-\d+`, "z*"] }),
    redaction("at «|12 ELM\n  straße (rear)»", { phrases: ["12 Elm Straße (rear)"] }),
    redaction("Help@example.com, «email|me@example.com»", { except: ["help@example.com"] }),
    redaction("«|me@example.com and more»", { patterns: ["com and more"] }),
    ...[`${pem("BEGIN")}\n`, `«secret|${random}»\n`, `${pem("END")}\n`, "plain words\n"].map(line),
  ]);
});

test("redact finds values as people paste them and as config files spell them", (t) =>
  assertCases(
    t,
    "redact",
    [
      "«phone|+44\u00a020\u00a07946\u00a00958», «phone|+33\u202f6\u202f39\u202f98\u202f41\u202f27», «phone|415\u2011555\u20110132»",
      "«card|4111\u00a01111\u00a01111\u00a01111» and «iban|GB82\u2009WEST\u20091234\u20095698\u20097654\u200932»",
      "«iban|gb82 west 1234 5698 7654 32» or «iban|de89370400440532013000»",
      "POSTGRES_PASSWORD: «secret|marrowfat»\nDB_PASS=«secret|marrowfat»\n**Password:** «secret|marrowfat9»",
      `«secret|gsk_${random}» «secret|https://hooks.slack.com/${"services"}/T0AB12CD3/B0EF45GH6/${random}»`,
      String.raw`{"password":"«secret|ends in \\»","port":5432}`,
      '{"password": "«secret|correct horse battery staple»"}, {"password": "Enter your password"}',
      "postgres://app:«secret|swordfish7»@db.example.com/x",
      "120363041234567890@g.us, 447700900461@s.whatsapp.net, telegram:-1001234567890",
      "ssh root@db.example.com; scp a.txt deploy@web.example.com:/srv",
      "secret = process.env.S3_SECRET; postgres://app:{pw}@db/x; password: $DB_PASSWORD; at +51.5007292, -0.1246254",
    ].map((marked) => redaction(marked)),
  ));

test("national phone numbers are those of `regions`, or else of the time zone's country", (t) => {
  const inZone = (zone, marked, settings) => redaction(marked, settings, { facts: { "time-zone": zone } });
  return assertCases(t, "redact", [
    inZone("Europe/London", "Gran: «phone|07700 900461»"),
    inZone("Europe/Paris", "Mamie : «phone|06 39 98 41 27»"),
    inZone("Europe/Madrid", "Abuela: «phone|612 34 56 78»"),
    inZone("Asia/Calcutta", "Nani: «phone|98765 43210»"),
    inZone("America/Chicago", "Lot 612 34 56 78"),
    inZone("America/Chicago", "«phone|612 34 56 78», «phone|07700 900461»", { regions: [" es", "UK"] }),
  ]);
});

/** A text that one of OpenClaw's patterns for tokens matches: the first of each choice, at its least length or 24. */
function sampleOf(source, draw) {
  const alphabet = [..."abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"];
  const plain = source
    .replace(/^\(\^\|.*?\]\)(?:\(\?<!.*?\*\))?|\\b/g, "")
    .replace("fm\\d+", "fm2")
    .replace("(?:.|\\n|\\r){0,40}?", " ")
    .replace(/\|[^()]*(?=\))|\(\?:|[()]/g, "");
  return plain.replace(/(\[.*?\]|\\d)(?:\{(\d+)(,?)(\d*)\}|(\+))?\??|\\?(.)\??/g, (...parts) => {
    const [, set, least = 1, isOpen, most, plus, literal] = parts;
    if (literal) return literal;
    const signs = alphabet.filter((sign) => new RegExp(set).test(sign));
    const length = (isOpen && !most) || plus ? Math.max(least, 24) : least;
    return Array.from({ length }, () => signs[Math.floor(draw() * signs.length)]).join("");
  });
}

test("all that OpenClaw's own mask hides is hidden", async (t) => {
  const { source, getDefaultRedactPatterns } = await chunkWith("redact-*.mjs", "getDefaultRedactPatterns");
  const patterns = getDefaultRedactPatterns().filter((pattern) => typeof pattern === "string");
  const tokens = patterns.slice(patterns.findIndex((pattern) => pattern.includes("(sk-")));
  const names = [...source.matchAll(/^const \w+_KEYS = (?:String.raw`|")(.*)[`"];$/gm)]
    .flatMap(([, choices]) => choices.replace(/\[[-_]+\]\?/g, "_").split(/\|(?![^(]*\))/))
    .filter((name) => /^[\w-]+$/.test(name));
  const forms = (name) => [
    ...[
      `${name}=`,
      `APP_${name.toUpperCase()}=`,
      `${name}: `,
      `app.${name} = `,
      `curl --${name.replaceAll("_", "-")} `,
    ],
    ...[`https://example.com/?${name}=`, `{"${name}": "`, `${name}: Bearer `, `${name}: Basic `],
  ];
  const value = "Tq7wZx91LmKp40Rv";
  const draw = randomFrom(27);
  const bare = tokens.map((pattern) => sampleOf(pattern, draw));
  const named = [...new Set(names)].flatMap(forms).map((start) => start + value + (start[0] === "{" ? '"}' : ""));
  const isMasked = (line) => redactSensitiveText(line, { mode: "tools" }) !== line;
  assert.deepEqual(
    bare.filter((line) => !isMasked(line)),
    [],
  );
  const lines = [...bare, ...named.filter(isMasked)];
  assert.ok(bare.length > 80 && lines.length > 300, `${bare.length} and ${lines.length}`);

  // Labels, so that a value is not hidden for having been found on another line.
  const world = await worldFor(t, { config: { policies: [{ use: "redact", settings: { reversible: false } }] } });
  succeeded(await world.shim.run(world.byok({ prompt: lines.join("\n") })));
  const sent = JSON.stringify(world.model.calls()[0].body);
  assert.deepEqual(
    lines.filter((line) => sent.includes(JSON.stringify(line.includes(value) ? line : line.slice(-8)).slice(1, -1))),
    [],
  );
});
