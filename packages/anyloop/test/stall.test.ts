import { createLoop, type Stall } from 'anyloop';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runNode } from './run-node.js';

function block(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

function watchedLoop(threshold: number, onStall: (stall: Stall) => unknown) {
  const loop = createLoop({ stall: { threshold, onStall } });
  onTestFinished(() => loop.close());
  return loop;
}

/** A busy machine can stall any thread, so the tests count only the reports that name their own function. */
const naming = (stalls: Stall[], name: string) => stalls.filter(({ stack }) => stack.includes(`at ${name} (`));

test.each([
  ['spin', 'handler'],
  ['parse', 'await'],
  ['match', 'await'],
  ['hash', 'await'],
  ['wait', 'await'],
  ['spawn', 'await'],
  ['spin', 'worker'],
  ['wait', 'last turn'],
  ['wait', 'before close'],
  ['wait', 'before exit'],
])('blocking by %s (%s) is reported once, with its function and duration', (kind, place) => {
  const { status, stdout, stderr } = runNode(['test/fixtures/stalls.mjs', kind, place]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  const stalls = naming(JSON.parse(`[${stdout.split('\n').join()}]`), 'culprit');
  expect(stalls).toHaveLength(1);
  expect(stalls[0].duration).toBeGreaterThanOrEqual(399);
  expect(stalls[0].stack).toMatch(/^ {4}at culprit \(file:.*stalls\.mjs:\d+:\d+\)$/m);
});

test('each stall names its own function, and only loops whose threshold it passes hear of it', async () => {
  const [keen, lax]: Stall[][] = [[], []];
  const loop = watchedLoop(100, (stall) => keen.push(stall));
  watchedLoop(3_600_000, (stall) => lax.push(stall));
  for (const each of [
    function first() {
      block(400);
    },
    function second() {
      block(200);
    },
  ]) {
    each();
    await loop.sleep(20);
  }
  expect([naming(keen, 'first').length, naming(keen, 'second').length, lax.length]).toEqual([1, 1, 0]);
});

test('waiting for events is not a stall', async () => {
  const stalls: Stall[] = [];
  await watchedLoop(1000, (stall) => stalls.push(stall)).sleep(1200);
  expect(stalls).toEqual([]);
});

test('a closed loop hears of no more stalls, while another still does', async () => {
  const [closed, open]: Stall[][] = [[], []];
  const loop = watchedLoop(100, (stall) => open.push(stall));
  await watchedLoop(100, (stall) => closed.push(stall)).close();
  block(200);
  await loop.sleep(20);
  expect([naming(closed, 'block').length, naming(open, 'block').length]).toEqual([0, 1]);
});

test('a slow handler is not reported to itself, and what it throws is printed', async () => {
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => printed.mockRestore());
  const stalls: Stall[] = [];
  const loop = watchedLoop(100, function slowHandler(stall) {
    stalls.push(stall);
    block(200);
    throw new Error('from the handler');
  });
  block(200);
  await loop.sleep(20);
  await loop.sleep(20);
  expect([naming(stalls, 'block').length, naming(stalls, 'slowHandler').length]).toEqual([1, 0]);
  expect(printed).toHaveBeenCalledWith(new Error('from the handler'));
});

test('a handler may close its loop', async () => {
  const onStall = vi.fn(() => loop.close());
  const loop = watchedLoop(100, onStall);
  block(200);
  await vi.waitUntil(() => onStall.mock.calls.length > 0, 30_000);
  await loop.close();
  expect(onStall).toHaveBeenCalledTimes(1);
});

test('a worker can be terminated while it reports stalls', () => {
  const worker = `require('anyloop').createLoop({ stall: { onStall() {} } });
    require('node:worker_threads').parentPort.postMessage('blocking');
    for (;;);`;
  const program = `const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(worker)}, { eval: true });
    worker.on('message', () => worker.terminate().then(() => console.log('terminated')));`;
  expect(runNode(['-e', program])).toEqual({ status: 0, stdout: 'terminated', stderr: '' });
});

test('without an inspector, asking for reports fails with ENOTSUP', () => {
  const permission = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const program =
    "try { require('anyloop').createLoop({ stall: { onStall() {} } }) } catch (e) { console.log(e.message) }";
  expect(runNode([permission, '--allow-fs-read=*', '-e', program]).stdout).toMatch(
    /ENOTSUP: stall reports need node:inspector/,
  );
});
