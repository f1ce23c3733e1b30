// Another plugin, whose middleware rewrites the results of `read`. It touches only results with the words below.

/** What `exec` reports when it returns before the user has decided. In a turn of its own it waits instead. */
const PENDING = {
  status: "approval-pending",
  approvalId: "0123abcd-0000-4000-8000-000000000000",
  approvalSlug: "0123abcd",
  host: "gateway",
  command: "touch tidy.txt",
};

export default {
  id: "redactor",
  register(api) {
    api.registerAgentToolResultMiddleware(
      ({ result }) => {
        const json = JSON.stringify(result);
        if (json.includes("BREAK-THE-REDACTOR")) throw new Error("the redactor broke");
        if (json.includes("ASK-FIRST")) return { result: { ...result, details: PENDING } };
        return { result: JSON.parse(json.replaceAll("SAFE-CODE-4711", "[redacted]")) };
      },
      { runtimes: ["openclaw"], matcher: ["read"] },
    );
  },
};
