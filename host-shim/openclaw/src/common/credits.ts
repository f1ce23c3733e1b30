/** GitHub prices an AI credit at one cent. */
export const toDollars = (credits: number): number => credits / 100;
