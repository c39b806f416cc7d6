import { defineConfig } from 'vitest/config';

// The real agent CLIs against a mock model. Apart from `npm test`, because they are 1.6 GB to install.
export default defineConfig({
  test: {
    include: ['tests/clis/*.check.ts'],
    globalSetup: ['tests/support/global-setup.ts', 'tests/clis/install.ts'],
    maxWorkers: 1,
    maxConcurrency: 3,
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
  },
});
