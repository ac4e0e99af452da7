// The Linux backends read a lone stream without asking epoll, and lend their own memory to frames. Nothing may show.
// These tests rely on Linux's loopback, where bytes have arrived once their write returns.
import { createUringBackend } from '@anyloop/backend-uring';
import { createLoop, type InetAddress, type Loop, type Socket } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isTestable, run } from './support/command.js';

async function tcp(loop: Loop): Promise<[Socket, Socket]> {
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  return Promise.all([loop.connect(listener.address as InetAddress), listener.accept()]);
}

describe.each((['epoll', 'uring'] as const).filter(isTestable))('on %s', (backend) => {
  test('a timeout gives way to its answer while another stream always has input', async () => {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const [[feeder, busy], [answerer, asker]] = [await tcp(loop), await tcp(loop)];
    const byte = Buffer.of(1);
    busy.receive(() => void feeder.tryWrite(byte)).catch(() => {});
    await feeder.write(byte);
    for (let round = 0; round < 20; round++) {
      // The timer is due first, so the answer arrives at the last moment.
      loop.timer(15, () => void answerer.tryWrite(byte));
      expect(await asker.read(Buffer.alloc(1), { timeout: 15 })).toBe(1);
    }
  });

  test('a stream that always has input gets no more than a few turns for each of its neighbours', async () => {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const [[feeder, busy], [from, to]] = [await tcp(loop), await tcp(loop)];
    busy.receive(() => void feeder.tryWrite(Buffer.of(1))).catch(() => {});
    await feeder.write('.');
    // Too large to be read in a group.
    const message = Buffer.alloc(8192);
    const rounds = 500;
    for (let round = 0; round < rounds; round++) await Promise.all([from.write(message), to.readExactly(8192)]);
    expect(busy.bytesRead / rounds).toBeLessThan(10);
  });
});

test.runIf(isTestable('uring'))('the rest of a delivery outlasts the reaping that process.exit does', async () => {
  const { stdout, stderr } = await run([process.execPath, 'packages/conformance/test/support/exit-in-frame.mjs']);
  expect({ stdout, stderr }).toEqual({ stdout: 'the rest', stderr: '' });
});

test.runIf(isTestable('uring'))('a reset that a send in the ring was told of is no clean end to a read', async () => {
  const loop = createLoop({ backend: createUringBackend({ eager: true }) });
  onTestFinished(() => loop.close());
  const [[feeder, onRing], [peer, victim]] = [await tcp(loop), await tcp(loop)];
  const buffer = Buffer.alloc(1);
  await Promise.all([feeder.write('.'), onRing.read(buffer)]);
  await peer.reset();

  // This handler's completion is reaped together with the send's, and comes first.
  const early = new Promise((resolve, reject) => {
    onRing.receive(() => resolve(victim.tryRead(buffer))).catch(reject);
  });
  await loop.sleep(1);
  feeder.tryWrite(Buffer.of(1));
  await expect(victim.write('lost')).rejects.toMatchObject({ code: 'ECONNRESET' });
  expect(await early).toBeNull();
  await expect(victim.read(buffer)).rejects.toMatchObject({ code: 'ECONNRESET' });
});
