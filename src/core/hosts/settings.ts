export const hostsSettings = {};
