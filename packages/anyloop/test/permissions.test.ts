import { probeBackends } from 'anyloop';
import { expect, test } from 'vitest';
import { run } from '../../conformance/test/support/command.js';
import { NARROW, outcomesUnder } from './permissions.js';

const has = (flag: string) => process.allowedNodeEnvironmentFlags.has(flag);
const node = [process.execPath, has('--permission') ? '--permission' : '--experimental-permission'];
if (has('--allow-net')) node.push('--allow-net');
const backends = probeBackends().flatMap(({ name, available }) => (available ? [name] : []));

test.runIf(process.platform !== 'win32').each(backends)('%s denies what Node denies, and no more', async (backend) => {
  const sockets = { listen: 'ok', listenOnPath: 'ok', connect: 'ENOENT', bind: 'ok', pair: 'ok' };
  expect(await outcomesUnder(node, backend)).toMatchObject({ backend, ...sockets });
});

test('auto finds a native backend, and the doctor works, with leave to read only the installation', async () => {
  const { code, stdout } = await run([...node, ...NARROW, 'packages/anyloop/bin/anyloop.js', 'doctor', '--json'], {
    ANYLOOP_BACKEND: '',
  });
  expect(code).toBe(0);
  expect(backends.filter((name) => name !== 'node')).toContain(JSON.parse(stdout).auto);
});
