// The tags with which the model asks for its reply to be spoken.
import { call } from "../job.mjs";
import { stage } from "../stage.mjs";

const TAGGED = "[[tts:pitch=low]]The tide turns at six. [[tts:text]](sighs) Six, as ever.[[/tts:text]]";
const SAID = "SAID((sighs) Six, as ever., low)";

export const assistants = {
  speaker: { agent: { tts: { auto: "tagged", provider: "voice" } } },
  crier: { agent: { tts: { provider: "voice" } }, telegram: {} },
};

export const configure = (config) => stage.addPlugin(config, "voice");

const VOICE = { text: "", media: "voice" };
let toolOnly;

/** The setting covers every group of the gateway, so these jobs come last. */
const speaksInGroup = (next, seen) => ({
  assistant: "crier",
  phase: 1,
  async play(chat) {
    await (toolOnly ??= stage.gateway.editConfig(({ messages }) => {
      messages.groupChat = { ...messages.groupChat, visibleReplies: "message_tool" };
    }));
    chat.moveToGroup();
    await chat.say(`${chat.mention} say when.`, call("tool_call", { id: "tts", args: { text: "Six." } }), next);
  },
  mask: [/\/[^"\s]+\.ogg/g],
  differs: seen.length > 1 ? { seen: "the built-in runtime sends the recording last" } : {},
  expect: { seen },
});

export const jobs = {
  "a tagged passage is spoken, with the tag's settings": {
    assistant: "speaker",
    async play(chat) {
      await chat.say("When?", { text: TAGGED });
      return chat.calls.flatMap(({ body }) => body.upload?.match(/SAID.*/) ?? []);
    },
    expect: { seen: [{ text: "The tide turns at six.", media: "voice" }], value: [SAID] },
  },
  "speech is the answer where only the message tool may reply": speaksInGroup({ text: "NO_REPLY" }, [VOICE]),
  "a message may follow that speech": speaksInGroup(call("message", { action: "send", message: "Sharp." }), [
    VOICE,
    "Sharp.",
  ]),
  "the tags are not shown where speech is off": {
    play: (chat) => chat.say("When?", { text: `${TAGGED} [[tts]]Mind the gate.[[/tts]] Not \`[[tts]]\`.` }),
    expect: { seen: ["The tide turns at six.  Mind the gate. Not <code>[[tts]]</code>."] },
  },
};
