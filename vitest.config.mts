import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{packages/*,examples,bench,.}/test/**/*.test.{ts,mts,mjs}'],
    // Tests load the built packages as users do, so that workers and child processes see the same code.
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
