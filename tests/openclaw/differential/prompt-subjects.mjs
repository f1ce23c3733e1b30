// What a system prompt can tell the model. The two runtimes word it differently, so a subject is known by a pattern that
// fits both wordings.

/** Each section of the built-in runtime's prompt, by its heading, with the subjects that it covers. */
const SECTIONS = {
  Tooling: {
    "waiting for a command": /yieldMs/,
    "offering an automation": /(3rd|third) time/,
    "spawning a sub-agent": /context:"isolated"/,
    "looking for another chat": /about another chat/i,
  },
  "Deferred Tool Schemas": { "tool search": /tool_search/ },
  "Tool Call Style": { "narrating calls": /routine (low-risk|calls)/i },
  "Execution Bias": { "acting at once": /act now|Act on a request now/ },
  "Promised Work": { "keeping promises": /A (user )?correction/ },
  Safety: {
    oversight: /oversight/,
    "editing config files": /crontab/,
    "login codes": /short-lived codes/,
    "credentials in a chat": /Never collect tokens/,
  },
  "Runtime Context": {
    "context from OpenClaw": /<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>/,
    "input to a command": /Before input|before sending it input/,
    "media generation": /same request (while|twice)/,
  },
  "OpenClaw Control": { updates: /\/update/, "updating another host": /openclaw update --yes/ },
  Skills: { skills: /<available_skills>/ },
  "Skill Workshop": { "skill workshop": /## Skill Workshop/ },
  "Memory Recall": { memory: /## Memory Recall/ },
  "Model Aliases": { aliases: /- chatty-copilot: prompt-chatty-copilot\/m1/ },
  Workspace: { "working directory": /working directory(:| is) \//i, "workspace-only files": /\.openclaw\/tmp\// },
  Documentation: { docs: /docs\.openclaw\.ai/, diagnosis: /`openclaw status`/ },
  Sandbox: { sandbox: /^## Sandbox/m, "host browser": /host('s)? browser/i },
  "Bootstrap Pending": { "first-run setup": /BOOTSTRAP\.md below/, "BOOTSTRAP.md": /Ask the keeper's name/ },
  "Bootstrap Context Notice": { "shortened files": /files were truncated|did not fit below/ },
  "Workspace Files (injected)": { persona: /You are Quillon/ },
  "Project Context": { "MEMORY.md": /The lamp is brass/, "another project's memory": /The hull is oak/ },
  "Temporal Context": { date: /Current date: \d{4}/ },
  Delegation: { "preferring delegation": /^## Delegation/m },
  "Assistant Output Directives": {
    attachments: /MEDIA:<path/,
    "voice notes": /\[\[audio_as_voice\]\]/,
    "quoting a message": /\[\[reply_to_current\]\]/,
  },
  "Silent Replies": {
    silence: /nothing to say.*NO_REPLY/i,
    "/approve": /"Reply with:"/,
    "approval buttons": /native card\/buttons|approval buttons/,
  },
  "Authorized Senders": { senders: /allowlist.*\b5000\b/i },
  "UI Presentation": { "the web UI's tools": /^## UI Presentation/m },
  "Control UI Embed": { embeds: /\[embed ref=/ },
  "Control UI Side Chat": { "side chat": /Side chat/ },
  Messaging: { "no messages from a shell": /never (shell commands|through a shell)/ },
  "message tool": {
    "channel actions": /channel actions? (\(poll|such as polls)/,
    buttons: /"type":"buttons"/,
    "no buttons": /capabilities\.inlineButtons/,
  },
  "Collapsible Details": { "<details>": /(renders `|in a )<details>/ },
  "Voice (TTS)": { speech: /\[\[tts:text\]\]/ },
  "Conversation Context": { "the message's metadata": /openclaw\.inbound_meta/ },
  "Message Context": { "channel formatting": /response_format/ },
  "Subagent Context": { "a sub-agent's role": /^# Subagent Context/m },
  Reactions: { "few reactions": /reactions: MINIMAL|React rarely/, "many reactions": /EXTENSIVE|React freely/ },
  "Watched Sessions": { "watched sessions": /^## Watched Sessions/m },
  Runtime: {
    model: /(model identity:|which model you are, say) \S+\/\S+/,
    "/reasoning": /\/reasoning/,
    machine: /host=\S+.* os=/,
    name: /name=Quillon/,
    channel: /channel=telegram/,
  },
};

const SUBJECTS = Object.assign({ "GPT-5's guidance": /<persona_latch>/ }, ...Object.values(SECTIONS));

export const subjectsOf = (prompt) => Object.keys(SUBJECTS).filter((subject) => SUBJECTS[subject].test(prompt));

const headingsOf = (prompt) => Array.from(prompt.matchAll(/^#+ (.+)/gm), ([, heading]) => heading);

/** The headings of the built-in prompt that the table lacks. One that our prompt has too needs no row, nor does a file. */
export const unknownSections = (theirs, ours) =>
  headingsOf(theirs).filter(
    (heading) => !(heading in SECTIONS) && !headingsOf(ours).includes(heading) && !heading.startsWith("/"),
  );
