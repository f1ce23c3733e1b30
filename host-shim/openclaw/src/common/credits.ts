/** GitHub prices an AI credit at one cent. */
const CREDITS_PER_DOLLAR = 100;

export const toDollars = (credits: number): number => credits / CREDITS_PER_DOLLAR;
export const toCredits = (dollars: number): number => dollars * CREDITS_PER_DOLLAR;
