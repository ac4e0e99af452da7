// MODEL_RUNS and MODEL_SEED make a longer or a different search.
import { type Backend, type BackendName, createLoop, type Loop } from 'anyloop';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { choppyEpoll } from './backends/choppy.mjs';
import { completesReadsTwice, turnsResetsIntoEnds } from './backends/liars.mjs';
import { basic, full, tinyFull } from './backends/rings.mjs';
import { isTestable } from './support/command.js';
import { type Action, End } from './support/model.js';

const numRuns = Number(process.env.MODEL_RUNS ?? 100);
const seed = Number(process.env.MODEL_SEED ?? 1);

// Around the sizes at which the ring, the adapter and the write queue change their ways.
const size = fc.oneof(
  fc.integer({ min: 1, max: 64 }),
  fc.integer({ min: 900, max: 9000 }),
  fc.integer({ min: 30_000, max: 400_000 }),
);
const doing = (...names: string[]) => fc.constantFrom(...names);
const action = fc.oneof(
  {
    weight: 30,
    arbitrary: fc.record({
      do: doing('write', 'writeParts', 'abortableWrite', 'tryWrite', 'read', 'tryRead', 'unread'),
      size,
    }),
  },
  {
    weight: 20,
    arbitrary: fc.record({
      do: doing('receive', 'slowReceive', 'iterate', 'readable', 'writable', 'abortRead', 'abortRead', 'abortWrite'),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: doing('watch'), trigger: fc.constantFrom('level', 'edge', 'oneshot') }) },
  { weight: 1, arbitrary: fc.record({ do: doing('shutdown', 'close', 'reset') }) },
) as fc.Arbitrary<Action>;

/** How far the loop gets between two steps. */
const pauses = {
  microtask: () => Promise.resolve(),
  tick: () => new Promise(process.nextTick),
  turn: () => new Promise(setImmediate),
};

const step = fc.record({ end: fc.constantFrom(0, 1), action, pause: fc.constantFrom('none', ...Object.keys(pauses)) });
const script = fc.array(step, { maxLength: 80, size: 'max' });

async function checkAgainstModel(
  backend: Backend | BackendName,
  parameters: fc.Parameters<unknown> = {},
): Promise<void> {
  const loop: Loop = createLoop({ backend });
  const buffers = loop.capabilities.bufferSizes ? { sendBufferSize: 65_536, receiveBufferSize: 65_536 } : {};
  const listener = await loop.listen({ host: '127.0.0.1', port: 0, ...buffers });
  const property = fc.asyncProperty(script, async (steps) => {
    const sockets = await Promise.all([loop.connect({ ...listener.address, ...buffers }), listener.accept()]);
    const ends = [new End(loop, sockets[0]), new End(loop, sockets[1])] as const;
    for (const { end, action, pause } of steps) {
      ends[end].act(action);
      if (pause !== 'none') await pauses[pause as keyof typeof pauses]();
    }
    await Promise.all(ends.map((end) => end.finish()));
    ends[0].verify(ends[1]);
    ends[1].verify(ends[0]);
  });
  try {
    await fc.assert(property, { numRuns, seed, timeout: 20_000, includeErrorInReport: true, ...parameters });
  } finally {
    await loop.close();
  }
}

const backends: [title: string, needs: string, backend: Backend | BackendName][] = [
  ['epoll', 'epoll', 'epoll'],
  ['epoll with short reads and writes', 'epoll', choppyEpoll],
  ['the full ring', 'uring', full],
  ['the basic ring', 'uring', basic],
  ['a tiny ring', 'uring', tinyFull],
  ['poll', 'poll', 'poll'],
  ['node', 'node', 'node'],
];

test.for(backends)(
  '%s behaves as a byte stream under random operations',
  { timeout: 0 },
  ([, needs, backend], context) => {
    context.skip(!isTestable(needs));
    return checkAgainstModel(backend);
  },
);

test.runIf(isTestable('epoll')).for([
  ['repeats bytes', completesReadsTwice, /not written there/],
  ['turns resets into ends', turnsResetsIntoEnds, /never sent|bytes missing/],
] as const)('the model catches a backend that %s', async ([, liar, failure]) => {
  await expect(checkAgainstModel(liar, { numRuns: 1000, endOnFailure: true })).rejects.toThrow(failure);
});
