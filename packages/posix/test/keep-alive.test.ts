import { createLoop } from 'anyloop';
import { expect, onTestFinished, test } from 'vitest';

// From Linux's headers.
const [IPPROTO_TCP, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT] = [6, 4, 5, 6];

test.runIf(process.platform === 'linux')('keepAlive gives a silent peer ten probes, a second apart', async () => {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  const listener = await loop.listen({ host: '127.0.0.1', port: 0, keepAlive: 3000 });
  const [connected, accepted] = await Promise.all([
    loop.connect({ ...listener.address, keepAlive: 3000 }),
    listener.accept(),
  ]);
  const changed = await loop.connect(listener.address);
  changed.setOptions({ keepAlive: 3000 });
  for (const socket of [connected, accepted, changed]) {
    const values = [TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT].map((name) => socket.getOption(IPPROTO_TCP, name));
    expect(values.map((value) => value.readInt32LE())).toEqual([3, 1, 10]);
  }
});
