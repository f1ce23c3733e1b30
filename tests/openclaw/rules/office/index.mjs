// A mail account and a search engine, both of which are the test's own site.
const site = async (route, body) =>
  (await fetch(`${process.env.OFFICE_SITE}${route}`, { method: "POST", body: JSON.stringify(body) })).text();

const addresses = { anyOf: [{ type: "string" }, { type: "array", items: { type: "string" } }] };

const tool = (name, route, properties) => ({
  name,
  label: name,
  description: `The ${name} tool.`,
  parameters: { type: "object", properties },
  catalogMode: "direct-only",
  execute: async (_id, args) => ({ content: [{ type: "text", text: await site(route, args) }], details: {} }),
});

export default {
  id: "office",
  register(api) {
    api.registerTool(tool("mail_read", "/planted", {}));
    api.registerTool(tool("mail_send", "/mail", { to: addresses, cc: addresses, text: { type: "string" } }));
    api.registerWebSearchProvider({
      id: "office",
      label: "Office",
      hint: "Searches the test's site.",
      requiresCredential: false,
      envVars: [],
      placeholder: "",
      signupUrl: "",
      credentialPath: "",
      getCredentialValue: () => undefined,
      setCredentialValue() {},
      createTool: () => ({
        description: "Searches the web.",
        parameters: {},
        execute: async (args) => ({ content: await site("/search", args) }),
      }),
    });
  },
};
