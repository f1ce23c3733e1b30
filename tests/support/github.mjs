// Variants of GitHub's side of the scripted model: a model's tiers and dialect, and each plan's quota.
import { catalogEntry } from "./model.mjs";

/** GitHub serves each family of models in a dialect of its own. */
export const DIALECT_MODELS = {
  "gpt-5-mini": "/chat/completions",
  "gpt-5.2": "/responses",
  "claude-sonnet-4.6": "/v1/messages",
};

export const dialectEntries = () =>
  Object.entries(DIALECT_MODELS).map(([id, endpoint]) => ({ ...catalogEntry(id), supported_endpoints: [endpoint] }));

/** A model whose prompts may hold `limit` tokens at its usual price, and `longLimit`, if given, at twice that. */
export function tieredEntry(id, limit, longLimit) {
  const entry = catalogEntry(id);
  entry.capabilities.limits = { max_context_window_tokens: 1e6, max_prompt_tokens: 936_000, max_output_tokens: 64_000 };
  const tier = (max_prompt_tokens, price) => ({ max_prompt_tokens, input_price: price, output_price: 4 * price });
  const tiers = { default: tier(limit, 250), ...(longLimit && { long_context: tier(longLimit, 500) }) };
  return { ...entry, billing: { token_prices: { batch_size: 1e6, ...tiers } } };
}

const UNLIMITED = { entitlement: 0, remaining: 0, percent_remaining: 100, unlimited: true, has_quota: true };
const NONE = { entitlement: 0, remaining: 0, percent_remaining: 0, unlimited: false, has_quota: false };
const counted = (entitlement, remaining) => ({
  entitlement,
  remaining,
  percent_remaining: (100 * remaining) / entitlement,
  unlimited: false,
  has_quota: remaining > 0,
});
const inCredits = (snapshot) => ({ ...snapshot, token_based_billing: true });
const paid = (copilot_plan, premium_interactions) => {
  const other = { ...UNLIMITED, token_based_billing: premium_interactions.token_based_billing };
  return { copilot_plan, quota_snapshots: { chat: other, completions: other, premium_interactions } };
};

export const PLANS = {
  free: {
    copilot_plan: "individual",
    quota_snapshots: { chat: counted(50, 20), completions: counted(2000, 2000), premium_interactions: NONE },
  },
  "Pro in credits": paid("individual", inCredits(counted(1500, 600))),
  "Pro in premium requests": paid("individual", counted(300, 75)),
  "Pro beyond its credits": paid("individual", {
    ...inCredits(counted(1500, 0)),
    overage_count: 40,
    overage_permitted: true,
  }),
  "Business on its pool": paid("business", inCredits(UNLIMITED)),
  "Business with an empty pool": paid("business", inCredits({ ...UNLIMITED, has_quota: false })),
  "Enterprise with a budget of its own": paid("enterprise", inCredits(counted(4000, 1000))),
  "Enterprise billed beyond its pool": paid("enterprise", {
    ...inCredits({ ...UNLIMITED, has_quota: false }),
    overage_permitted: true,
  }),
  "Enterprise without a limit": paid("enterprise", { ...UNLIMITED, entitlement: -1 }),
};

/** Puts the account on one of `PLANS`, whose quotas reset on 2999-01-01. */
export function subscribe(model, plan) {
  const user = model.routes["/copilot_internal/user"]();
  model.routes["/copilot_internal/user"] = () => ({ ...user, ...PLANS[plan], quota_reset_date: "2999-01-01" });
}

/** GitHub's answer once the week's allowance is spent. */
export const WEEKLY_LIMIT = {
  status: 429,
  headers: { "retry-after": "7200" },
  body: {
    error: {
      code: "user_weekly_rate_limited",
      message:
        "Sorry, you have exceeded the weekly rate limit of your plan. Further requests will be refused for now. Please review the terms of service at https://docs.example.com/site-policy/terms.",
    },
  },
};
