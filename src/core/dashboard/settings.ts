export const dashboardSettings = {};
