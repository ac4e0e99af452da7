import { backendUnavailable, SEAM_VERSION } from '@anyloop/core';
import { type Backend, type Config, createLoop, defaultLoop, probeBackends } from 'anyloop';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { runNode } from './run-node.js';

afterEach(() => vi.unstubAllEnvs());

const probes = probeBackends();
const best = probes.find(({ available }) => available)?.name;
const foreign = process.platform === 'win32' ? 'epoll' : 'iocp';

function backendOf(config?: unknown, variable?: string): string {
  vi.stubEnv('ANYLOOP_BACKEND', variable);
  const loop = createLoop(config as Config);
  loop.close();
  return loop.backend;
}

const failure = (code: string, message: string) =>
  expect.objectContaining({ code, message: expect.stringContaining(message) });

function refusing(name: string): Backend {
  const open = () => {
    throw backendUnavailable(name, `${name} is broken`, `Mend ${name}.`);
  };
  return { name, seamVersion: SEAM_VERSION, open };
}

describe('the choice of a backend', () => {
  test('auto takes the first that works, in the documented order', () => {
    expect(probes.map(({ name }) => name)).toEqual(['uring', 'epoll', 'kqueue', 'iocp', 'poll', 'select', 'node']);
    const configs = [undefined, {}, { backend: 'auto' }, { backend: undefined }];
    expect(configs.map((config) => backendOf(config))).toEqual(configs.map(() => best));
  });

  test('a named backend that cannot run is never swapped, and the error gives the reason and the remedy', () => {
    const { reason, remedy } = probes.find(({ name }) => name === foreign) ?? {};
    const refusal = failure('ERR_BACKEND_UNAVAILABLE', `${reason}. ${remedy}`);
    expect(() => backendOf({ backend: foreign })).toThrow(refusal);
    expect(() => backendOf(undefined, foreign)).toThrow(refusal);
  });

  test('a list gives its first that works, or the reasons of all', () => {
    expect(backendOf({ backend: [foreign, refusing('mine'), 'node', best] })).toBe('node');
    expect(() => backendOf({ backend: [refusing('a'), refusing('b')] })).toThrow(
      failure('ERR_BACKEND_UNAVAILABLE', 'a: a is broken; b: b is broken. Mend a. Mend b.'),
    );
  });

  test("a backend's own bug is not taken for unavailability", () => {
    const buggy = { ...refusing('buggy'), open: () => JSON.parse('{') };
    expect(() => backendOf({ backend: [buggy, 'node'] })).toThrow(SyntaxError);
  });

  test('a backend for another version of the seam is unavailable', () => {
    const backend = { ...refusing('old'), seamVersion: SEAM_VERSION + 1 };
    expect(() => backendOf({ backend })).toThrow(failure('ERR_BACKEND_UNAVAILABLE', 'of the seam'));
  });

  test('without addons, auto takes the node backend', () => {
    expect(runNode(['--no-addons', '-p', "require('anyloop').createLoop().backend"]).stdout).toBe('node');
  });
});

describe('ANYLOOP_BACKEND', () => {
  test.each(['node', 'NODE', ' Node\n', `${foreign},node`, `${foreign}, node,`, `${foreign} node`])(
    '%j gives node',
    (value) => {
      expect(backendOf(undefined, value)).toBe('node');
    },
  );

  test.each(['', ' ', 'auto', 'AUTO'])('%j leaves the choice to auto', (value) => {
    expect(backendOf(undefined, value)).toBe(best);
  });

  test.each(['io_uring', 'io-uring', 'IOURING'])('%j means uring', (value) => {
    expect(backendOf(undefined, `${value},node`)).toBe(probes[0].available ? 'uring' : 'node');
  });

  test.each(['epol', 'auto,node', 'constructor'])('%j is refused, with the names to choose from', (value) => {
    expect(() => backendOf(undefined, value)).toThrow(
      failure('ERR_INVALID_CONFIG', `ANYLOOP_BACKEND is "${value}", but must be 'auto' or some of 'uring', 'epoll'`),
    );
  });

  test('gives way to a backend that the program names', () => {
    expect(backendOf({ backend: 'node' }, 'nonsense')).toBe('node');
  });
});

test.each([
  [{ backned: 'epoll' }, '"backned"'],
  [{ backend: 'epol' }, "backend: expected 'auto', one of 'uring'"],
  [{ backend: [] }, 'backend: '],
  [{ backend: ['auto'] }, 'backend: '],
  [{ backend: { name: 'mine' } }, 'backend: '],
  [{ stall: true }, 'stall: '],
  [{ stall: { threshold: 100 } }, 'stall.onStall: '],
  [{ stall: { threshold: '100', onStall() {} } }, 'stall.threshold: '],
  [{ stall: { threshold: 5, onStall() {} } }, 'stall.threshold: '],
  [{ stall: { threshold: Number.NaN, onStall() {} } }, 'stall.threshold: '],
  [{ stall: { treshold: 100, onStall() {} } }, '"treshold"'],
  ['epoll', 'expected object'],
  [null, 'expected object'],
])('the config %j is refused, naming %s', (config, named) => {
  expect(() => backendOf(config)).toThrow(failure('ERR_INVALID_CONFIG', named));
});

describe('the default loop', () => {
  test('is the same for import and require', () => {
    const program = "import('anyloop').then((m) => console.log(m.defaultLoop() === require('anyloop').defaultLoop()))";
    expect(runNode(['-e', program]).stdout).toBe('true');
  });

  test('cannot be closed, disposed of or unreferenced', async () => {
    await expect(defaultLoop().close()).rejects.toMatchObject({ code: 'ENOTSUP' });
    expect(() => defaultLoop().unref()).toThrow(failure('ENOTSUP', 'shared'));
    await defaultLoop()[Symbol.asyncDispose]();
    await expect(defaultLoop().sleep(1)).resolves.toBeUndefined();
  });

  test('obeys ANYLOOP_BACKEND', () => {
    expect(runNode(['-p', "require('anyloop').defaultLoop().backend"], { ANYLOOP_BACKEND: 'node' }).stdout).toBe(
      'node',
    );
  });
});

test('a loop without a config loads neither the simulator, nor stall reports, nor the command', () => {
  const loaded = (config: string) =>
    runNode(['-p', `require('anyloop').createLoop(${config}); Object.keys(require.cache).join()`]).stdout;
  expect(loaded('')).not.toMatch(/[\\/](backend-sim|stall|cli)[\\/]/);
  expect(loaded('{ stall: { onStall() {} } }')).toMatch(/[\\/]stall[\\/]/);
});
