// Checks messages against the protocol's published schema.
import assert from "node:assert/strict";
import Ajv from "ajv";
import schema from "../../docs/protocol.schema.json" with { type: "json" };

const ajv = new Ajv({ allowUnionTypes: true, validateSchema: false }).addSchema(schema, "protocol");

/** `group` is "callsFromHost", "callsFromShim" or "notifications", and `part` is "params" or "result". */
export function assertFitsSchema(group, method, part, value) {
  const pointer = `protocol#/properties/${group}/properties/${method.replace("/", "~1")}/properties/${part}`;
  if (!ajv.validate(pointer, value)) assert.fail(`the ${part} of ${method} broke the schema: ${ajv.errorsText()}`);
}
