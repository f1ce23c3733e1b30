// The sections of the system prompt that say how a reply reaches the user, and what it can hold on this channel.
import { needsExplicitTarget } from "../common/attempt.ts";
import * as sdk from "../sdk/exports.ts";
import type { PromptInputs } from "./inputs.ts";
import { lines, paragraphs, section } from "./text.ts";

const BUTTONS = JSON.stringify({
  blocks: [{ type: "buttons", buttons: [{ label: "OK", action: { type: "callback", value: "ok" } }] }],
});

const REACTIONS = {
  minimal: "React rarely, about once in five to ten exchanges: to confirm something important, or when you mean it.",
  extensive: "React freely, wherever a person would: to acknowledge, to agree, or to show how something struck you.",
};

const repliesByTool = ({ attempt }: PromptInputs): boolean => attempt.sourceReplyDeliveryMode === "message_tool_only";

const mayStaySilent = (inputs: PromptInputs): boolean =>
  !inputs.minimal && !repliesByTool(inputs) && inputs.attempt.silentReplyPromptMode !== "none";

function directives(inputs: PromptInputs): string {
  if (inputs.minimal) return "";
  if (repliesByTool(inputs))
    return lines(
      inputs.callable.has("message") &&
        `Tags such as MEDIA: do nothing here. Use the fields of \`message\`: \`media\` or \`attachments\` for files, \
\`asVoice\` for a voice note, \`voiceText\` for speech, and \`replyTo\` to quote a message.`,
    );
  return lines(
    "OpenClaw acts on these tags and removes them. Write them as plain text, never inside Markdown or a code block.",
    "- MEDIA:<path or URL>, on a line of its own, attaches a file.",
    "- [[audio_as_voice]] sends the attached audio as a voice note.",
    "- [[reply_to_current]], at the very start, quotes the message that you answer. [[reply_to:<id>]] quotes another.",
  );
}

function formatting({ channel, minimal }: PromptInputs): string {
  if (minimal) return "";
  return lines(
    channel?.capabilities.includes("markdowndetails") &&
      "Optional detail can go in a <details> block with a <summary>, tags on their own lines. Keep the answer outside it.",
    channel?.id === "webchat" &&
      `[embed ref="<id>" title="<title>" height="320" /] shows a hosted canvas document in this web chat. \
A \`url\` may replace \`ref\`, but only one under /__openclaw__/canvas/.`,
    channel?.id === "webchat" && "The operator has a Side chat for status questions, so start no sub-agent for those.",
  );
}

export function replies(inputs: PromptInputs): string {
  const { attempt, callable, minimal } = inputs;
  return section(
    "Replies",
    sdk.buildHarnessVisibleReplyGuidance({
      sourceReplyDeliveryMode: attempt.sourceReplyDeliveryMode,
      messageToolAvailable: callable.has("message"),
      requireExplicitMessageTarget: needsExplicitTarget(attempt),
    }),
    directives(inputs),
    formatting(inputs),
    mayStaySilent(inputs) &&
      `When you have nothing to say, make ${sdk.SILENT_REPLY_TOKEN} your whole reply, as plain text.`,
    !minimal && "When background work finishes and the user needs to know, say so in your own words.",
    attempt.enforceFinalTag &&
      "Put all reasoning in <think>…</think>, then the reply in <final>…</final>. Only what is in <final> is delivered.",
  );
}

function messageTool(inputs: PromptInputs): string {
  const { attempt, channel } = inputs;
  const inGroup = attempt.chatType === "group" || attempt.chatType === "channel";
  return lines(
    "`message` also writes to other chats, and performs channel actions such as polls. Set `channel` to leave this one.",
    mayStaySilent(inputs) && `If it has delivered your whole answer, end the turn with ${sdk.SILENT_REPLY_TOKEN}.`,
    inGroup && repliesByTool(inputs) && "In this group, meet small talk with a reaction or with silence.",
    channel?.capabilities.includes("inlinebuttons")
      ? `For buttons, send with presentation=${BUTTONS}.`
      : // Slack has its own kind of buttons, which its hints describe.
        channel &&
          channel.id !== "slack" &&
          `Inline buttons are off here. The owner can turn them on with ${channel.id}.capabilities.inlineButtons.`,
    ...(channel?.messageToolHints ?? []),
  );
}

export function messaging(inputs: PromptInputs): string {
  const { callable, channel, minimal } = inputs;
  return paragraphs(
    section(
      "Messaging",
      callable.has("exec") &&
        `Reach OpenClaw's chats only through messaging tools, never through a shell or its API, even if you have no \
such tool. Other services, such as email, may be used from a shell when the user allows it.`,
      !minimal && callable.has("sessions_send") && "`sessions_send` writes to another session.",
      !minimal && callable.has("message") && messageTool(inputs),
    ),
    section("Reactions", channel?.reactionLevel && REACTIONS[channel.reactionLevel]),
  );
}
