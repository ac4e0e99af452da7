// MODEL_RUNS and MODEL_SEED make a longer or a different search.
import { aroundCase } from '@anyloop/backend-sim/conformance';
import { type Backend, type BackendName, createLoop, type Loop, type Socket } from 'anyloop';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { choppyEpoll, choppyRing } from './backends/choppy.mjs';
import { completesReadsTwice, neverStopsReceiving, turnsResetsIntoEnds } from './backends/liars.mjs';
import { paths } from './backends/observed.mjs';
import { basic, full, tinyFull, usual } from './backends/rings.mjs';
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
  { weight: 4, arbitrary: fc.record({ do: doing('parseReads', 'parseChunks'), size }) },
  { weight: 3, arbitrary: fc.record({ do: doing('flood', 'stalledReceive', 'askForClosed') }) },
  { weight: 3, arbitrary: fc.record({ do: doing('watch'), trigger: fc.constantFrom('level', 'edge', 'oneshot') }) },
  { weight: 1, arbitrary: fc.record({ do: doing('shutdown', 'close', 'closeLoop', 'abortedClose', 'reset') }) },
) as fc.Arbitrary<Action>;

/** How far the loop gets between two steps. */
const pauses: Record<string, (loop: Loop) => unknown> = {
  microtask: () => Promise.resolve(),
  tick: () => new Promise(process.nextTick),
  turn: () => new Promise(setImmediate),
  timer: (loop) => loop.sleep(0),
};

const pause = fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom('none', 'microtask', 'tick', 'turn') },
  { weight: 1, arbitrary: fc.constant('timer') },
);
const scenario = fc.record({
  ownLoops: fc.boolean(),
  busy: fc.boolean(),
  /** A pair in place of TCP. Both of its ends are on one loop. */
  unix: fc.constantFrom(false, false, false, true),
  /** Only the simulator uses it. */
  seed: fc.noShrink(fc.nat()),
  steps: fc.array(fc.record({ end: fc.constantFrom(0, 1), action, pause }), { maxLength: 80, size: 'max' }),
});
type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;

async function connect(clientLoop: Loop, serverLoop: Loop): Promise<Socket[]> {
  const buffers = clientLoop.capabilities.bufferSizes ? { sendBufferSize: 65_536, receiveBufferSize: 65_536 } : {};
  const listener = await serverLoop.listen({ host: '127.0.0.1', port: 0, ...buffers });
  return Promise.all([clientLoop.connect({ ...listener.address, ...buffers }), listener.accept()]);
}

/** Trades small messages on several connections at once, which is what makes a stream enter the ring. */
async function keepBusy(sockets: Socket[], loops: Loop[]): Promise<void> {
  const others = await Promise.all([1, 2, 3].map(() => connect(loops[0], loops[1])));
  const chatter = async (socket: Socket) => {
    for (let round = 0; round < 24; round++) await Promise.all([socket.read(Buffer.alloc(1)), socket.write('.')]);
  };
  await Promise.all([...sockets, ...others.flat()].map(chatter));
}

async function play({ ownLoops, busy, unix, steps }: Scenario, openLoop: () => Loop): Promise<void> {
  const home = openLoop();
  const loops = ownLoops && !unix ? [openLoop(), openLoop()] : [home, home];
  try {
    const sockets = await (unix ? home.pair() : connect(loops[0], loops[1]));
    if (busy) await keepBusy(sockets, loops);
    const ends = sockets.map((socket, index) => new End(loops[index], socket, loops[index] !== home));
    for (const { end, action, pause } of steps) {
      ends[end].act(action);
      if (pause !== 'none') await pauses[pause](home);
      if (pause === 'turn' || pause === 'timer') ends[end].verifyMemory();
    }
    await Promise.all(ends.map((end) => end.finish()));
    ends[0].verify(ends[1]);
    ends[1].verify(ends[0]);
  } finally {
    await Promise.all([home, ...loops].map((loop) => loop.close()));
  }
}

function checkAgainstModel(backend: Backend | BackendName | 'sim', parameters: fc.Parameters<unknown> = {}) {
  const property = fc.asyncProperty(scenario, (drawn) =>
    backend === 'sim'
      ? aroundCase((open) => play(drawn, open), drawn.seed)
      : play(drawn, () => createLoop({ backend })),
  );
  return fc.assert(property, { numRuns, seed, timeout: 20_000, includeErrorInReport: true, ...parameters });
}

const backends: [title: string, needs: string, backend: Backend | BackendName | 'sim'][] = [
  ['epoll', 'epoll', 'epoll'],
  ['epoll with short reads and writes', 'epoll', choppyEpoll],
  ['the ring as users get it', 'uring', usual],
  ['the ring with short reads and writes', 'uring', choppyRing],
  ['the full ring', 'uring', full],
  ['the basic ring', 'uring', basic],
  ['a tiny ring', 'uring', tinyFull],
  ['poll', 'poll', 'poll'],
  ['node', 'node', 'node'],
  ['the simulator', 'node', 'sim'],
];

test.for(backends)(
  '%s behaves as a byte stream under random operations',
  { timeout: 0 },
  async ([, needs, backend], context) => {
    context.skip(!isTestable(needs));
    const before = { ...paths };
    await checkAgainstModel(backend);
    if (needs !== 'uring') return;
    for (const path of ['entries', 'ringSends', 'returns'] as const)
      expect(paths[path], path).toBeGreaterThan(before[path]);
  },
);

test.runIf(isTestable('epoll')).for([
  ['repeats bytes', completesReadsTwice, /not written there/],
  ['never stops receiving', neverStopsReceiving, /bytes were read ahead/],
  ['turns resets into ends', turnsResetsIntoEnds, /never sent|bytes missing/],
] as const)('the model catches a backend that %s', async ([, liar, failure]) => {
  await expect(checkAgainstModel(liar, { numRuns: 1000, endOnFailure: true })).rejects.toThrow(failure);
});
