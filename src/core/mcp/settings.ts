export const mcpSettings = {};
