// The tags with which the model asks for its reply to be spoken.
import { stage } from "../stage.mjs";

const TAGGED = "[[tts:pitch=low]]The tide turns at six. [[tts:text]](sighs) Six, as ever.[[/tts:text]]";
const SAID = "SAID((sighs) Six, as ever., low)";

export const assistants = { speaker: { agent: { tts: { auto: "tagged", provider: "voice" } } } };

export const configure = (config) => stage.addPlugin(config, "voice");

export const jobs = {
  "a tagged passage is spoken, with the tag's settings": {
    assistant: "speaker",
    async play(chat) {
      await chat.say("When?", { text: TAGGED });
      return chat.calls.flatMap(({ body }) => body.upload?.match(/SAID.*/) ?? []);
    },
    expect: { seen: [{ text: "The tide turns at six.", media: "voice" }], value: [SAID] },
  },
  "the tags are not shown where speech is off": {
    play: (chat) => chat.say("When?", { text: `${TAGGED} [[tts]]Mind the gate.[[/tts]] Not \`[[tts]]\`.` }),
    expect: { seen: ["The tide turns at six.  Mind the gate. Not <code>[[tts]]</code>."] },
  },
};
