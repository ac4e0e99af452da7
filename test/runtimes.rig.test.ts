// The conformance kit on the default backend of each rig that is not plain Node.
import { createLoop } from 'anyloop';
import { describe, expect, test } from 'vitest';
import { expectKitToPass, run, WHOLE_KIT } from '../packages/conformance/test/support/command.js';
import gvisorFaults from '../scripts/rigs/gvisor-faults.json';

/** What a backend can do in this Node. A rig must manage the same, so that no further case is skipped there. */
async function describeHere(backend: 'auto' | 'epoll') {
  const loop = createLoop({ backend });
  await loop.close();
  return { backend: loop.backend, capabilities: loop.capabilities };
}

const on = (rig: string) => ['scripts/node-on', rig];

test.concurrent('the kit passes on kqueue, on libkqueue', WHOLE_KIT, async () => {
  const report = await expectKitToPass(on('kqueue'), ['auto']);
  expect(report).toMatchObject({ ...(await describeHere('epoll')), backend: 'kqueue' });
});

test.concurrent('the kit passes in Bun, but for a leak that its own node:fs has too', WHOLE_KIT, async () => {
  // The excused case fails only when its time is up.
  const excuses = ['--rig-faults', 'scripts/rigs/bun-faults.json', '--timeout', '30000'];
  const report = await expectKitToPass(on('bun'), ['auto', ...excuses]);
  expect(report).toMatchObject({ ...(await describeHere('auto')), runtime: expect.stringMatching(/^bun /) });
});

test.concurrent('the kit passes in Deno, but for the end of a worker', WHOLE_KIT, async () => {
  const report = await expectKitToPass(on('deno'), ['auto', '--rig-faults', 'scripts/rigs/deno-faults.json']);
  expect(report).toMatchObject({ ...(await describeHere('auto')), runtime: expect.stringMatching(/^deno /) });
});

describe.concurrent('on the imitation of macOS', WHOLE_KIT, () => {
  test('the kit passes on kqueue', async () => {
    const report = await expectKitToPass(on('darwin'), ['auto']);
    expect(report).toMatchObject({ backend: 'kqueue', platform: `darwin-${process.arch}` });
  });

  test('poll sees the end of a named pipe', () => expectKitToPass(on('darwin'), ['poll', '--filter', 'FIFO']));

  test('the node backend sends datagrams beyond the default buffer', () =>
    expectKitToPass(on('darwin'), ['node', '--filter', 'the largest datagram']));

  test('a listener is not taken for a connection', async () => {
    const adoptListener = `
      const server = net.createServer().listen(0, '127.0.0.1', () => {
        try { require('anyloop').createLoop().adopt(server._handle.fd); } catch (error) { console.log(error.code); }
        process.exit();
      });`;
    expect((await run([...on('darwin'), '-e', adoptListener])).stdout).toBe('ENOTSUP\n');
  });
});

// gVisor needs root. Its system calls are slow, so this runs the suites in which a kernel's own ways show most, and
// leaves out the excused cases, some of which fail only when their time is up. scripts/backend-table.mjs runs them all.
test.concurrent.runIf(process.getuid?.() === 0)('the kit passes in gVisor', WHOLE_KIT, async () => {
  const suites = 'listening|connecting|closing|resets|readiness|paths|options|systems|sendFile|pipeTo|Unix datagrams';
  const filter = `/^(?!${Object.keys(gvisorFaults).join('|')})(${suites}):/`;
  const report = await expectKitToPass(on('gvisor'), ['auto', '--filter', filter]);
  expect(report).toMatchObject({ backend: 'epoll', capabilities: { zeroCopyFiles: false } });
});
