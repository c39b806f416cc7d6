export const discoverySettings = {};
