// Keeps the events about models that OpenClaw's OpenTelemetry plugin exports, and gives them to a client.
import { onInternalDiagnosticEvent } from "openclaw/plugin-sdk/diagnostic-runtime";

export default {
  id: "telemetry",
  register(api) {
    if (api.registrationMode !== "full") return;
    const events = [];
    const stop = onInternalDiagnosticEvent((event, { trusted }) => {
      if (/^(model\.|run\.(started|completed))/.test(event.type)) events.push({ ...event, trusted });
    });
    api.lifecycle.onDispose(stop);
    api.registerGatewayMethod("telemetry.events", ({ respond }) => respond(true, events), { scope: "operator.read" });
  },
};
