// A harness that fires none of OpenClaw's hooks. It sends the prompt to its provider, and fails.
export default {
  id: "third-runtime",
  register(api) {
    api.registerAgentHarness({
      id: "third",
      label: "A third runtime",
      autoSelection: { providerIds: [] },
      supports: () => ({ supported: true }),
      async runAttempt({ model, prompt, abortSignal: signal }) {
        const body = JSON.stringify({ model: model.id, messages: [{ role: "user", content: prompt }] });
        await fetch(`${model.baseUrl}/chat/completions`, { method: "POST", body, signal });
        throw new Error("the third runtime has sent the prompt");
      },
    });
  },
};
