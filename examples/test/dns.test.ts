import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { backends, startServer } from './start-server.js';

test.each(backends)("answers Node's resolver on %s", async (backend) => {
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${await startServer('dns/server.mjs', backend)}`]);
  expect(await resolver.resolve4('WWW.Example.test')).toEqual(['192.0.2.10', '192.0.2.11']);
  await expect(resolver.resolve6('example.test')).rejects.toMatchObject({ code: 'ENODATA' });
  await expect(resolver.resolve4('missing.example.test')).rejects.toMatchObject({ code: 'ENOTFOUND' });
});

test('ignores scraps and responses, and calls a cut-off question malformed', async () => {
  const port = await startServer('dns/server.mjs');
  const client = createSocket('udp4');
  onTestFinished(() => void client.close());
  await once(client.bind(0, '127.0.0.1'), 'listening');
  const [response, cutOff] = ['000180000001000000000000', '00020000000100000000000005616263'];
  for (const hex of ['', '00', response, cutOff]) client.send(Buffer.from(hex, 'hex'), port, '127.0.0.1');
  const [reply] = await once(client, 'message');
  expect(reply.toString('hex')).toBe('000280010000000000000000');
});
