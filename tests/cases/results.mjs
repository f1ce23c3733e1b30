// Cases for `results` in wit/tools.wit.
import { table } from "./builders.mjs";

const text = (text) => ({ type: "text", text });
const image = (data) => ({ type: "image", data, mimeType: "image/png" });
const output = (content, rest) => ({ content: JSON.stringify(content), failed: false, terminate: false, ...rest });
const shown = (text, images = [], status = "success") => ({ status, text, images: JSON.stringify(images) });
const [one, two] = [image("sha256:1"), image("sha256:2")];
const leftOut = "[An image was left out, because this model takes none.]";

export default [
  ...table("results.accepts-images", [
    ["a model whose input kinds are unknown does", [null], true],
    ["a model that lists images does", [["text", "image"]], true],
    ["a model that lists only text does not", [["text"]], false],
    ["a model with an empty list does not", [[]], false],
    ["the kind must match exactly", [["Image", "images"]], false],
  ]),

  ...table("results.show", [
    ["text blocks are joined by line breaks", [output([text("a"), text(""), text("b")]), true], shown("a\n\nb")],
    ["a string is text", [output("a"), true], shown("a")],
    ["a string in a list is text", [output(["a", text("b")]), true], shown("a\nb")],
    ["a block outside a list is read", [output(text("a")), true], shown("a")],
    ["an empty list gives no text", [output([]), true], shown("")],
    ["null gives no text", [output(null), true], shown("")],
    ["a block of an unknown type gives its text", [output([{ type: "note", text: "a" }]), true], shown("a")],
    ["a block without text is skipped", [output([{ type: "audio" }, 7, text(7), text("a")]), true], shown("a")],
    ["content that is not JSON is text", [output(null, { content: "[broken" }), true], shown("[broken")],
    ["images keep their order, apart from the text", [output([one, text("a"), two]), true], shown("a", [one, two])],
    ["an image outside a list is read", [output(one), true], shown("", [one])],
    ["an image loses its other fields", [output([{ ...one, text: "a", path: "/p" }]), true], shown("", [one])],
    [
      "a model without vision gets a note in place of each image",
      [output([one, text("a"), two]), false],
      shown(`${leftOut}\na\n${leftOut}`),
    ],
    [
      "a failed call keeps its content",
      [output([text("a"), one], { failed: true }), true],
      shown("a", [one], "failure"),
    ],
    ["the host can end the turn", [output("a", { terminate: true }), true], shown("a", [], "ends-turn")],
    [
      "a failed call can end the turn too",
      [output("a", { failed: true, terminate: true }), true],
      shown("a", [], "ends-turn"),
    ],
  ]),
];
