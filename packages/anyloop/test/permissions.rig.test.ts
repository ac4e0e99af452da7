// Node 26's permission model covers the network too.
import { expect, test } from 'vitest';
import { run } from '../../conformance/test/support/command.js';
import { outcomesUnder } from './permissions.js';

const NODE = ['scripts/node-on', 'node26'];
const SLOW = { timeout: 600_000 };

test.each(['epoll', 'node'])('on %s, sockets need --allow-net', SLOW, async (backend) => {
  const denied = { listen: 'Net', listenOnPath: 'Net', connect: 'Net', bind: 'Net' };
  expect(await outcomesUnder([...NODE, '--permission'], backend)).toMatchObject(denied);
  const allowed = { listen: 'ok', listenOnPath: 'ok', connect: 'ENOENT', bind: 'ok', pair: 'ok' };
  expect(await outcomesUnder([...NODE, '--permission', '--allow-net'], backend)).toMatchObject(allowed);
});

test('an audit denies nothing', SLOW, async () => {
  const program =
    "require('anyloop').createLoop().listen({ host: '127.0.0.1', port: 0 }).then(() => console.log('up'))";
  expect(await run([...NODE, '--permission-audit', '-e', program])).toMatchObject({ code: 0, stdout: 'up\n' });
});
