export const forgeSettings = {};
