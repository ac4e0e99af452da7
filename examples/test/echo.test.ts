import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { backends, exchange, startServer } from './start-server.js';

const messages = [0, 1, 100_000, 8_000_000].map((size) => randomBytes(size));

describe.each(['receive', 'iterate', 'read', 'readable', 'watch'])('the %s echo server', (style) => {
  test.each(backends)('outlives a reset and returns every byte to several clients on %s', async (backend) => {
    const port = await startServer(`echo/${style}.mjs`, backend);

    const rude = connect(port, '127.0.0.1');
    rude.write('hello');
    await once(rude, 'data');
    rude.resetAndDestroy();

    const echoed = messages.map(async (message) => message.equals(await exchange(port, message)));
    expect(await Promise.all(echoed)).toEqual([true, true, true, true]);
  });
});
