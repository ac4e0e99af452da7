// The loop's own promises, checked under every fault at once.
import { explore, type Sim } from '@anyloop/backend-sim';
import { errorCode, isCausedByPeer, type Socket } from '@anyloop/core';
import { expect, test } from 'vitest';
import { ANY, SERVER } from './support.js';

const DATA = Buffer.from(Array.from({ length: 600_000 }, (_, index) => (index * 7 + (index >> 8)) & 255));
const seeds = Number(process.env.SIM_CHAOS_SEEDS ?? 200);

/** From 1 to `max`, and mostly small. */
const someSize = (sim: Sim, max: number) => Math.ceil(max ** sim.random());

async function writeInAnyStyle(sim: Sim, socket: Socket, bytes: Buffer): Promise<void> {
  for (let at = 0; at < bytes.length; ) {
    const piece = bytes.subarray(at, at + someSize(sim, bytes.length));
    const style = sim.random();
    if (style < 0.3) {
      await socket.writable();
      at += socket.tryWrite(piece) ?? 0;
    } else {
      const written = socket.write(piece);
      if (style < 0.6) await written;
      at += piece.length;
    }
  }
  await socket.shutdown();
}

/** Reads to the end, with timeouts that must lose nothing. Every byte is checked, and the count is given. */
async function readInAnyStyle(sim: Sim, socket: Socket): Promise<number> {
  let count = 0;
  const check = (chunk: Buffer) => {
    if (!chunk.equals(DATA.subarray(count, count + chunk.length))) throw new Error(`Wrong bytes at ${count}`);
    count += chunk.length;
  };
  for (;;) {
    const buffer = Buffer.allocUnsafe(someSize(sim, 200_000));
    const options = { timeout: someSize(sim, 200) / 4 };
    const style = sim.random();
    try {
      if (style < 0.3) {
        await socket.receive(check, options);
        return count;
      }
      const length = await (style < 0.6
        ? socket.readable(options).then(() => socket.tryRead(buffer))
        : socket.read(buffer, options));
      if (length === 0) return count;
      check(buffer.subarray(0, length ?? 0));
    } catch (error) {
      if (errorCode(error) !== 'ETIMEDOUT') throw error;
    }
  }
}

/** Echoes through a second connection to itself, so that `pipeTo` is tried in both directions. */
async function startServer(sim: Sim): Promise<void> {
  const loop = sim.host('server');
  const echo = await loop.listen({ host: '127.0.0.1', port: 0 });
  const front = await loop.listen(ANY);
  sim.spawn('server', () => echo.serve((socket) => socket.receive((chunk) => socket.write(chunk))));
  const proxy = async (socket: Socket) => {
    const inner = await loop.connect(echo.address);
    await Promise.all([socket.pipeTo(inner), inner.pipeTo(socket)]).finally(() => inner.reset());
  };
  sim.spawn('server', () => front.serve(proxy, { onError: (error) => expect(errorCode(error)).toBeDefined() }));
}

async function echoOnce(sim: Sim): Promise<'whole' | 'broken'> {
  const bytes = DATA.subarray(0, someSize(sim, DATA.length));
  let socket: Socket | undefined;
  try {
    await sim.host('client').sleep(sim.random() * 100);
    socket = await sim.host('client').connect(SERVER);
    const [count] = await Promise.all([readInAnyStyle(sim, socket), writeInAnyStyle(sim, socket, bytes)]);
    expect(count, 'a clean end comes only after every byte').toBe(bytes.length);
    await socket.close();
    return 'whole';
  } catch (error) {
    if (!isCausedByPeer(error)) throw error;
    await socket?.reset();
    return 'broken';
  }
}

async function makeTrouble(sim: Sim): Promise<void> {
  const pause = () => sim.host('client').sleep(sim.random() * 50);
  for (let round = 0; round < 3; round++) {
    await pause();
    const kind = sim.random();
    if (kind < 0.2) sim.reset('client', 'server');
    else if (kind < 0.4) sim.fail('server', kind < 0.3 ? 'recv' : 'send', 'ECONNRESET');
    else if (kind < 0.6) {
      sim.crash('server');
      await pause().then(() => startServer(sim));
    } else await pause().then(sim.partition('client', 'server'));
  }
}

test('a stream arrives whole or fails, and nothing hangs or stays open', async () => {
  const seen = new Set<string>();
  await explore({ seeds, timeLimit: 60_000 }, async (sim) => {
    await startServer(sim);
    const echoes = Promise.all([1, 2, 3, 4].map(() => echoOnce(sim)));
    for (const outcome of (await Promise.all([echoes, makeTrouble(sim)]))[0]) seen.add(outcome);
    await sim.host('client').sleep(1000);
    for (const name of ['client', 'server']) expect(sim.host(name).metrics().open.socket, name).toBe(0);
  });
  expect([...seen].sort()).toEqual(['broken', 'whole']);
});
