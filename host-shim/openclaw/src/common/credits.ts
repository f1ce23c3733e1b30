/** GitHub prices an AI credit at one cent. */
const CREDITS_PER_DOLLAR = 100;

export const toDollars = (credits: number): number => credits / CREDITS_PER_DOLLAR;
export const toCredits = (dollars: number): number => dollars * CREDITS_PER_DOLLAR;

/** A call may cost a fraction of a cent, which must not read as nothing. */
export function formatDollars(dollars: number): string {
  const digits = dollars > 0 && dollars < 0.1 ? 4 : 2;
  return `$${dollars.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}
