/** Compares by code unit, so that a sort comes out the same in every locale. */
export const order = (one: string, other: string): number => Number(one > other) - Number(one < other);
