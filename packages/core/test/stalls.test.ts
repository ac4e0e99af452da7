import { createLoop, probeBackends } from 'anyloop';
import { expect, onTestFinished, test } from 'vitest';

/** Several times what one wake-up delivers. */
const PAIRS = 4500;
const backends = probeBackends().flatMap(({ name, available }) => (available ? [name] : []));

test.for(backends.filter((name) => ['uring', 'epoll', 'kqueue'].includes(name)))(
  'after a stall on %s, no read times out although more are ready than one wake-up takes',
  async (backend, context) => {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const pairs = await Promise.all(Array.from({ length: PAIRS }, () => loop.pair())).catch((error) => {
      context.skip(error.code === 'EMFILE', 'the limit on descriptors is too low');
      throw error;
    });
    const reads = pairs.map(([near]) => near.read(Buffer.alloc(1), { timeout: 20 }));
    for (const [, far] of pairs) far.tryWrite(Buffer.from('.'));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
    expect(await Promise.all(reads)).toEqual(pairs.map(() => 1));
  },
);
