// Answers written out by hand, for what a well-behaved script never sends.
import { chunksOf } from "./model.mjs";

export const chunk = chunksOf({ id: "c", object: "chat.completion.chunk", model: "m" });
export const DONE = "data: [DONE]\n\n";
export const ending = (reason) => chunk({}, reason) + DONE;

/**
 * Each model call gets the next of these, and then the script answers. An answer is a stream's text, or
 * `{status, headers, body}`, where a body that is not text or bytes goes as JSON.
 */
export function answerWith(model, ...answers) {
  model.log.length = 0;
  model.intercept = (request, req, res) => {
    const answer = answers.shift();
    if (answer === undefined) return undefined;
    const stream = { headers: { "content-type": "text/event-stream" }, body: answer };
    const { status = 200, headers, body } = typeof answer === "string" ? stream : answer;
    res.writeHead(status, { "content-type": "application/json", ...headers });
    res.end(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    return true;
  };
}

/** The step of a model that does what `doctor --live` asks, in chat completions. */
export function liveCheckStep({ messages }) {
  const result = messages.find(({ role }) => role === "tool");
  return result ? { text: result.content } : { tools: [{ name: "read_code" }] };
}
