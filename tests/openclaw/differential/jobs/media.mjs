// Photos, voice notes and files, in both directions.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { PNG } from "../../../support/inspect.mjs";
import { call, conversationOf } from "../job.mjs";
import { stage } from "../stage.mjs";

const PICTURE = Buffer.from(PNG, "base64");
/** An Ogg page that opens an Opus stream, and enough padding that OpenClaw does not take it for an empty recording. */
const RECORDING = Buffer.concat([Buffer.from("OggS"), Buffer.alloc(24), Buffer.from("OpusHead"), Buffer.alloc(4000)]);

/** The fields that Telegram gives every file. */
function upload(name, bytes) {
  stage.telegram.files.set(name, bytes);
  return { file_id: name, file_unique_id: name, file_size: bytes.length };
}

const reads = (chat, text) => conversationOf(chat.requests.at(-1)).includes(text);

export function configure(config) {
  const transcriber = { type: "cli", command: "echo", args: ["Is the lamp lit?"], capabilities: ["audio"] };
  config.tools = { ...config.tools, media: { models: [transcriber], audio: { enabled: true } } };
}

export const jobs = {
  "a photo reaches the model, and is still there for the next question": {
    async play(chat) {
      const photo = [{ ...upload("gull.png", PICTURE), width: 1, height: 1 }];
      await chat.say({ caption: "What bird?", photo }, { text: "A gull." });
      await chat.say("What colour?", { text: "White." });
    },
    expect: { seen: ["A gull.", "White."], images: 1 },
  },
  "a voice note is transcribed": {
    async play(chat) {
      const voice = { ...upload("note.ogg", RECORDING), duration: 2, mime_type: "audio/ogg" };
      await chat.say({ voice }, { text: "It is." });
      return reads(chat, "Is the lamp lit?");
    },
    expect: { seen: ["It is."], value: true },
  },
  "a document's text reaches the model": {
    async play(chat) {
      const file = upload("log.txt", Buffer.from("Fog at dawn."));
      await chat.say(
        { caption: "Sum up.", document: { ...file, file_name: "log.txt", mime_type: "text/plain" } },
        { text: "Fog." },
      );
      return reads(chat, "Fog at dawn.");
    },
    expect: { seen: ["Fog."], value: true },
  },
  "the model looks at a picture and sends it": {
    play(chat) {
      fs.writeFileSync(path.join(chat.workspace, "chart.png"), PICTURE);
      return chat.say("Show the chart.", call("read", { path: "chart.png" }), { text: "Here.\nMEDIA:./chart.png" });
    },
    expect: { seen: [{ text: "Here.", media: "photo" }], images: 1 },
  },
  "the model answers with a voice note": {
    play(chat) {
      fs.writeFileSync(path.join(chat.workspace, "horn.ogg"), RECORDING);
      return chat.say("Sound the horn.", { text: "[[audio_as_voice]]\nMEDIA:./horn.ogg" });
    },
    check: ({ seen }) => assert.equal(seen[0].media, "voice"),
  },
};
