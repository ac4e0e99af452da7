// The rows of docs/backends.md. Each is one run of the conformance kit.
import { release } from 'node:os';
import { resolve } from 'node:path';

const RINGS = 'packages/conformance/test/backends/rings.mjs';
const TLS = 'packages/ecosystem-tests/test/tls/support';
const linux = `Linux ${/^\d+\.\d+/.exec(release())}`;

/**
 * `host` is what the page says the kit ran on, `faults` names a file of excused cases in scripts/rigs, and `timeout` is
 * how long one case may take. `expected` is the backend that `auto` must choose there.
 */
const run = (backend, rig, more = {}) => ({ backend, rig, host: linux, timeout: 60_000, ...more });

const emulated = (series, backend, more) =>
  run(backend, `linux${series}`, { host: `Linux ${series}, under qemu`, timeout: 240_000, ...more });

/** Where the rows over TLS find their certificates. */
export const PKI_FILE = '.rigs/matrix/pki.json';

/** The stream cases over TLS, with the engine that the host gets. */
const overTls = (backend, rig, more) =>
  run(`${TLS}/layer.mjs`, rig, {
    note: 'over TLS',
    name: `${rig ?? 'here'}-${backend}-tls`,
    expected: backend,
    ...more,
    env: { TEST_BACKEND: backend, TEST_PKI: resolve(import.meta.dirname, '../..', PKI_FILE), ...more?.env },
  });

const onDarwin = { host: 'An imitation of macOS' };

export const RUNS = [
  ...[undefined, 'node22', 'node26'].flatMap((rig) => [
    run(`${RINGS}#full`, rig, { note: 'full tier' }),
    run(`${RINGS}#basic`, rig, { note: 'basic tier' }),
    run('epoll', rig),
  ]),
  run('auto', 'bun', { expected: 'uring', faults: 'bun' }),
  run('auto', 'deno', { expected: 'uring', faults: 'deno' }),
  run('auto', 'musl', { expected: 'uring', host: `${linux}, with musl`, faults: 'bun' }),
  emulated('6.12', 'auto', { expected: 'uring', note: 'full tier' }),
  emulated('6.1', 'auto', { expected: 'uring', note: 'full tier' }),
  emulated('5.10', 'auto', { expected: 'uring', note: 'basic tier' }),
  emulated('5.10', 'epoll'),
  run('auto', 'gvisor', { expected: 'epoll', host: 'gVisor', faults: 'gvisor' }),
  run('kqueue', 'kqueue', { host: 'libkqueue' }),
  run('auto', 'darwin', { expected: 'kqueue', ...onDarwin }),
  run('poll', 'darwin', onDarwin),
  run('node', 'darwin', onDarwin),
  run('auto', 'windows', { expected: 'iocp', host: 'Wine 8', faults: 'windows' }),
  run('auto', 'wine10', { expected: 'iocp', host: 'Wine 10', faults: 'wine10' }),
  ...['poll', 'select', 'node', 'sim'].map((backend) => run(backend)),
  ...[undefined, 'node22', 'node26'].map((rig) => overTls('uring', rig)),
  overTls('epoll', 'gvisor', { host: 'gVisor', faults: 'gvisor' }),
  overTls('kqueue', 'darwin', onDarwin),
  overTls('iocp', 'windows', {
    host: 'Wine 8',
    faults: 'windows',
    env: { NODE_OPTIONS: `--require ./${TLS}/one-copy.cjs` },
  }),
].map((each) => ({ name: `${each.rig ?? 'here'}-${each.backend.replace(`${RINGS}#`, 'uring-')}`, ...each }));
