// Questions, files and commands in a direct chat.
import { call } from "../job.mjs";

export const jobs = {
  "a question is answered": {
    play: (chat) => chat.say("When does the tide turn?", { text: "At six." }),
    expect: { seen: ["At six."], calls: 1 },
  },
  "a file is read": {
    play: (chat) => chat.say("What does my note say?", call("read", { path: "note.txt" }), { text: "Six." }),
    expect: { seen: ["Six."], results: ["the tide turns at six\n"] },
  },
};
