import { defineConfig } from 'vitest/config';

const tests = (pattern: string) => [`{packages/*,examples,bench}/test/**/${pattern}`, `test/**/${pattern}`];

export default defineConfig({
  test: {
    // Tests load the built packages as users do, so that workers and child processes see the same code.
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      { extends: true, test: { name: 'plain', include: tests('*.test.ts'), exclude: tests('*.rig.test.ts') } },
      { extends: true, test: { name: 'rigs', include: tests('*.rig.test.ts') } },
    ],
  },
});
