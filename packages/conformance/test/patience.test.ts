// The kit runs in real time on most backends, so the long waits that core promises are checked here, in virtual time.
import { simulate } from '@anyloop/backend-sim';
import { expect, test } from 'vitest';

/** How long the close of a socket takes, and how it ends, when its peer reads 64 KiB every `pause` milliseconds. */
function closeAgainst(pause: number) {
  return simulate({ seed: 1 }, async (sim) => {
    const loop = sim.host('host');
    const buffers = { sendBufferSize: 16_384, receiveBufferSize: 16_384 };
    const listener = await loop.listen({ host: '127.0.0.1', port: 0, ...buffers });
    const [writer, reader] = await Promise.all([loop.connect({ ...listener.address, ...buffers }), listener.accept()]);
    const readSlowly = async () => {
      for (const buffer = Buffer.alloc(65_536); (await reader.read(buffer)) > 0; ) await loop.sleep(pause);
    };
    void writer.write(Buffer.alloc(2 ** 21));
    const start = loop.now();
    const closing = writer
      .close()
      .catch((error) => error.code)
      .then((outcome) => ({ outcome, took: loop.now() - start }));
    const [close, peer] = await Promise.all([closing, readSlowly().catch((error) => error.code)]);
    return { ...close, peer };
  });
}

test('a close resets after 30 s without progress', async () => {
  const { outcome, took, peer } = await closeAgainst(40_000);
  expect([outcome, peer]).toEqual(['ETIMEDOUT', 'ECONNRESET']);
  expect(Math.floor(took / 1000)).toBe(30);
});

test('a close goes on for longer while a slow peer makes progress', async () => {
  const { outcome, took, peer } = await closeAgainst(2000);
  expect([outcome, peer]).toEqual([undefined, undefined]);
  expect(took).toBeGreaterThan(40_000);
});
