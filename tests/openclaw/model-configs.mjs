// Model configs that must mean the same on both runtimes, as OpenClaw's docs and catalogs write them.
//
// `model` is the entry under `models.providers`, `params` the one under `agents.defaults.models`, `think` the chat's
// level, and `takes` the fields beyond its dialect that the provider accepts.
const [RESPONSES, AZURE, MESSAGES] = ["openai-responses", "azure-openai-responses", "anthropic-messages"];
const thinks = (id, compat, rest) => ({ id, reasoning: true, compat, ...rest });
const sampling = { temperature: 0.2, topP: 0.9, maxTokens: 777, stop: ["END"], seed: 7, frequencyPenalty: 0.1 };
const effort = { supportsReasoningEffort: true };
const deepSeek = { ...effort, supportsUsageInStreaming: true, maxTokensField: "max_tokens" };
const mistral = { supportsStore: false, supportsReasoningEffort: false, maxTokensField: "max_tokens" };

export const CONFIGS = {
  "completions, bare": { model: { id: "plain" } },
  "completions, sampling": { model: { id: "plain", maxTokens: 4096 }, params: sampling },
  "completions, a reasoning model": { model: thinks("gpt-5-mini"), think: "high" },
  "completions, every OpenAI feature": {
    model: thinks("gpt-5-mini", {
      ...effort,
      supportsStore: true,
      supportsDeveloperRole: true,
      supportsStrictMode: true,
      supportsPromptCacheKey: true,
      supportsUsageInStreaming: true,
    }),
    params: { cacheRetention: "long", parallel_tool_calls: false, response_format: { type: "json_object" } },
    think: "low",
  },
  "responses, bare": { api: RESPONSES, model: { id: "gpt-4.1" } },
  "responses, sampling": { api: RESPONSES, model: { id: "gpt-4.1" }, params: sampling },
  "responses, thinking off": { api: RESPONSES, model: thinks("gpt-5.2"), think: "off" },
  "responses, thinking and caching": {
    api: RESPONSES,
    model: thinks("gpt-5.2", { supportsPromptCacheKey: true, supportsInstructions: true, supportsStore: false }),
    params: { cacheRetention: "long", parallel_tool_calls: true },
    think: "high",
  },
  "Azure, bare": { api: AZURE, model: { id: "gpt-4.1" } },
  "Azure, thinking": { api: AZURE, model: thinks("gpt-5.2"), params: { maxTokens: 5000 }, think: "medium" },
  "Anthropic, bare": { api: MESSAGES, model: { id: "claude-haiku-4-5", maxTokens: 8192 } },
  "Anthropic, sampling, no cache": {
    api: MESSAGES,
    model: { id: "claude-haiku-4-5" },
    params: { ...sampling, cacheRetention: "none" },
  },
  "Anthropic, a budget and a long cache": {
    api: MESSAGES,
    model: thinks("claude-sonnet-4-5", undefined, { maxTokens: 32_000 }),
    params: { temperature: 0.2, cacheRetention: "long" },
    think: "medium",
  },
  "Anthropic, adaptive thinking": { api: MESSAGES, model: thinks("claude-opus-4-6"), think: "high" },
  "Anthropic's dialect, another model": { api: MESSAGES, model: thinks("MiniMax-M2.7"), think: "off" },
  "Ollama, sampling": {
    api: "ollama",
    model: { id: "llama3.3", params: { temperature: 0.3, top_p: 0.8, seed: 7, num_predict: 500, num_ctx: 65_536 } },
  },
  "Ollama, thinking off": { api: "ollama", model: thinks("qwen3"), think: "off" },
  "Ollama, thinking": { api: "ollama", model: thinks("gpt-oss:20b"), think: "high" },
  "DeepSeek V4, thinking": {
    model: thinks("deepseek-v4-pro", deepSeek),
    think: "high",
    takes: ["thinking", "reasoning_content"],
  },
  "DeepSeek V4, thinking off": { model: thinks("deepseek-v4-flash", deepSeek), think: "off", takes: ["thinking"] },
  "DeepSeek, past reasoning required": {
    model: thinks("deepseek-reasoner", {
      thinkingFormat: "deepseek",
      requiresReasoningContentOnAssistantMessages: true,
    }),
    think: "medium",
    takes: ["reasoning_content"],
  },
  "Qwen on DashScope": {
    model: thinks("qwen3.5-plus", { thinkingFormat: "qwen", supportsUsageInStreaming: true }),
    think: "low",
    takes: ["enable_thinking"],
  },
  "Gemini's compatible route": {
    model: thinks("gemini-3-pro-preview", effort),
    think: "low",
    takes: ["extra_content"],
  },
  Mistral: {
    model: { id: "mistral-large-latest", compat: { ...mistral, requiresToolResultName: true } },
    takes: ["name"],
  },
  "Mistral, thinking": {
    model: thinks("mistral-small-latest", { ...mistral, ...effort, reasoningEffortMap: { off: "none", low: "high" } }),
    think: "low",
  },
  Groq: {
    model: thinks("openai/gpt-oss-120b", { ...effort, supportedReasoningEfforts: ["low", "medium", "high"] }),
    think: "minimal",
  },
  "OpenRouter, zero retention": {
    model: thinks("deepseek/deepseek-r1", { thinkingFormat: "openrouter" }),
    params: { extra_body: { provider: { zdr: true } } },
    think: "medium",
    takes: ["reasoning", "provider"],
  },
  "OpenRouter, Claude's cache": {
    model: { id: "anthropic/claude-sonnet-4.5", compat: { cacheControlFormat: "anthropic" } },
    params: { cacheRetention: "short" },
    takes: ["cache_control"],
  },
  "vLLM, Qwen's template": {
    model: thinks("Qwen/Qwen3-8B", { thinkingFormat: "qwen-chat-template" }),
    params: { chat_template_kwargs: { preserve_thinking: true } },
    think: "off",
    takes: ["chat_template_kwargs"],
  },
  "vLLM, extra sampling": {
    model: { id: "meta-llama/Llama-3.1-8B-Instruct" },
    params: { extra_body: { tool_choice: "required", top_k: 20 } },
    takes: ["top_k"],
  },
  "llama.cpp": {
    model: { id: "gemma", compat: { supportsTools: true, toolSchemaProfile: "llamacpp", requiresStringContent: true } },
  },
  "a server that refuses schema keywords": {
    model: { id: "picky", compat: { unsupportedToolSchemaKeywords: ["minimum", "description"] } },
  },
};
