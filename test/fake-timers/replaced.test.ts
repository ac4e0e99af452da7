import { describe, expect, test } from 'vitest';
import { isTestable, run } from '../../packages/conformance/test/support/command.js';

const SCRIPT = 'test/fake-timers/replaced.cjs';

describe.each(['auto', 'poll', 'node'].filter((name) => name === 'auto' || isTestable(name)))('on %s', (backend) => {
  for (const way of ['node:test', 'everything', 'Promise']) {
    test.each(['before', 'after'])(`a loop works with ${way} replaced %s anyloop is loaded`, async (when) => {
      const outcome = await run([process.execPath, '--no-warnings', SCRIPT, way, when], { ANYLOOP_BACKEND: backend });
      expect(outcome).toEqual({ code: 0, stdout: 'finished', stderr: '' });
    });
  }
});
