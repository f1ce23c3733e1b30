// What a chat-completions request costs, in bytes of its JSON.

/** All that follows the system prompt. */
export const historyBytes = ({ messages }) =>
  Buffer.byteLength(
    messages
      .slice(1)
      .map((message) => JSON.stringify(message))
      .join(""),
  );
