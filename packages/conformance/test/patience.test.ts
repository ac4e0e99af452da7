// The kit runs in real time on most backends, so the long waits that core promises are checked here, in virtual time.
import { simulate } from '@anyloop/backend-sim';
import { createLoop, type Loop, type Socket, type SocketOptions } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from './support/command.js';

const KIB = 1024;
const NEVER = 3_600_000;
const codeOf = (error: NodeJS.ErrnoException) => error.code;

interface Upload {
  /** The sender's kernel takes 1 MiB, so anything up to that resolves at once and is then unacknowledged. */
  size: number;
  /** The peer reads 32 KiB after each pause of this many milliseconds. */
  pause: number;
  options?: SocketOptions;
  /** What the peer sends after each second. */
  chatter?: string;
}

test('a peer that never reads holds a process for only a moment by an unreferenced socket', async () => {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  const { address } = await loop.listen({ host: '127.0.0.1', port: 0 });
  const program = `require('anyloop').createLoop().connect(${JSON.stringify(address)}).then((socket) => {
    socket.unref().write(Buffer.alloc(2 ** 20));
  })`;
  const start = performance.now();
  expect(await run([process.execPath, '-e', program])).toMatchObject({ code: 0, stderr: '' });
  expect(performance.now() - start).toBeLessThan(25_000);
});

// An odd seed makes the simulator a reactor, and an even one a proactor.
describe.for([1, 2])('with seed %i', (seed) => {
  /** How `finish` ends and after how many whole seconds, and how much the peer gets before which end. */
  function upload({ size, pause, options, chatter }: Upload, finish: (socket: Socket, loop: Loop) => Promise<unknown>) {
    return simulate({ seed, timeLimit: Infinity }, async (sim) => {
      const [near, far] = [sim.host('near'), sim.host('far')];
      const listener = await far.listen({ host: '0.0.0.0', port: 80, receiveBufferSize: 8 * KIB });
      const connecting = near.connect({ host: 'far', port: 80, sendBufferSize: 1024 * KIB, ...options });
      const [writer, reader] = await Promise.all([connecting, listener.accept()]);
      let received = 0;
      const readSlowly = async () => {
        for (let count = -1; count !== 0; received += count) {
          await far.sleep(pause);
          count = await reader.read(Buffer.alloc(32 * KIB));
        }
        return 'end';
      };
      const talk = async () => {
        while (chatter) await far.sleep(1000).then(() => reader.write(chatter));
      };
      talk().catch(() => {});
      void writer.write(Buffer.alloc(size));
      const start = near.now();
      const finishing = finish(writer, near)
        .then(() => 'resolved', codeOf)
        .then((outcome) => ({ outcome, seconds: Math.floor((near.now() - start) / 1000) }));
      const [finished, peer] = await Promise.all([finishing, readSlowly().catch(codeOf)]);
      return { ...finished, peer, received };
    });
  }

  const close = (socket: Socket) => socket.close();
  const closeLoop = (_socket: Socket, loop: Loop) => loop.close();
  const awaitLoss = (socket: Socket) => socket.closed.then((error) => Promise.reject(error));

  test('a close with writes queued resets after 30 s without progress', async () => {
    const result = await upload({ size: 2048 * KIB, pause: NEVER }, close);
    expect(result).toMatchObject({ outcome: 'ETIMEDOUT', seconds: 30, peer: 'ECONNRESET' });
  });

  test('a peer that talks and never reads does not prolong a close', async () => {
    const result = await upload({ size: 2048 * KIB, pause: NEVER, chatter: 'x' }, close);
    expect(result).toMatchObject({ outcome: 'ETIMEDOUT', seconds: 30 });
  });

  test.for([100, 2048])('loop.close gives up on %i KiB after 30 s without progress, and resolves', async (size) => {
    const result = await upload({ size: size * KIB, pause: NEVER }, closeLoop);
    expect(result).toMatchObject({ outcome: 'resolved', seconds: 30 });
  });

  // The kernel makes room for the next send only every 40 s or so, but bytes are draining from it all the while.
  const trickle = { size: 2048 * KIB, pause: 4000 };

  test.for([close, closeLoop])('a peer that reads a trickle gets everything from %o', async (finish) => {
    const result = await upload(trickle, finish);
    expect(result).toMatchObject({ outcome: 'resolved', peer: 'end', received: trickle.size });
    expect(result.seconds).toBeGreaterThan(60);
  });

  test('loop.close outlasts a peer that talks while it reads for minutes', async () => {
    const result = await upload({ size: 1000 * KIB, pause: 4000, chatter: 'x' }, closeLoop);
    expect(result).toMatchObject({ outcome: 'resolved', received: 1000 * KIB });
  });

  test('idleTimeout spares a peer that reads a trickle', async () => {
    const options = { idleTimeout: 25_000 };
    const result = await upload({ ...trickle, options }, (socket) => socket.shutdown().then(() => socket.close()));
    expect(result).toMatchObject({ outcome: 'resolved', peer: 'end', received: 2048 * KIB });
  });

  test.for([100, 2048])('idleTimeout drops a peer that has stopped reading %i KiB, and not much late', async (size) => {
    const result = await upload({ size: size * KIB, pause: NEVER, options: { idleTimeout: 10_000 } }, awaitLoss);
    expect(result).toMatchObject({ outcome: 'ETIMEDOUT', peer: 'ECONNRESET' });
    expect(result.seconds).toBeGreaterThanOrEqual(10);
    expect(result.seconds).toBeLessThanOrEqual(20);
  });

  test('a close outlasts a peer that reads a trickle from a Unix socket', async () => {
    const received = await simulate({ seed, timeLimit: Infinity, fragmentation: 0 }, async (sim) => {
      const loop = sim.host('host');
      const [writer, reader] = await loop.pair();
      writer.setOptions({ sendBufferSize: 1024 * KIB });
      const readSlowly = async () => {
        while (await reader.read(Buffer.alloc(32 * KIB))) await loop.sleep(2500);
      };
      await Promise.all([writer.write(Buffer.alloc(2048 * KIB)), writer.close(), readSlowly()]);
      return reader.bytesRead;
    });
    expect(received).toBe(2048 * KIB);
  });

  test('a peer that vanishes is ETIMEDOUT to the write, the read and closed alike', async () => {
    const codes = await simulate({ seed }, async (sim) => {
      const [near, far] = [sim.host('near'), sim.host('far')];
      await far.listen({ host: '0.0.0.0', port: 80 });
      const socket = await near.connect({ host: 'far', port: 80, keepAlive: 1000 });
      sim.partition('near', 'far');
      const waits = [socket.write(Buffer.alloc(2048 * KIB)), socket.read(Buffer.alloc(1)), awaitLoss(socket)];
      return Promise.all(waits.map((wait) => wait.catch(codeOf)));
    });
    expect(codes).toEqual(['ETIMEDOUT', 'ETIMEDOUT', 'ETIMEDOUT']);
  });
});
