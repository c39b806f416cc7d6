export const operationsSettings = {};
