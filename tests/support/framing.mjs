// The Copilot runtime's framing: a Content-Length header in front of each JSON message.

export function frame(message) {
  const body = JSON.stringify({ jsonrpc: "2.0", ...message });
  return `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
}

export function onFrames(stream, handle) {
  let buffer = Buffer.alloc(0);
  stream.on("data", (chunk) => {
    buffer = Buffer.concat([buffer, chunk]);
    for (let head; (head = buffer.indexOf("\r\n\r\n")) >= 0;) {
      const end = head + 4 + Number(/content-length: *(\d+)/i.exec(buffer.subarray(0, head))[1]);
      if (buffer.length < end) return;
      const message = JSON.parse(buffer.subarray(head + 4, end));
      buffer = buffer.subarray(end);
      handle(message);
    }
  });
}
