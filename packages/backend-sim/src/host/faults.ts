import { constants } from 'node:os';
import { argumentError, codeOf, type Failure, failureOf } from '@anyloop/core';
import type { Syscall } from '../api.js';

/** The names that `Sim.fail` takes, and the calls of the simulated kernel that each one means. */
const CALLS = {
  getaddrinfo: ['resolve'],
  listen: ['listen'],
  bind: ['bind', 'listen'],
  accept: ['accept'],
  connect: ['connect'],
  shutdown: ['shutdown'],
  read: ['recv', 'pread'],
  write: ['send', 'pwrite'],
  recv: ['recv'],
  send: ['send'],
  pread: ['pread'],
  pwrite: ['pwrite'],
  open: ['open'],
  sync: ['sync'],
  fsync: ['sync'],
  fdatasync: ['sync'],
  stat: ['stat'],
  fstat: ['stat'],
  truncate: ['truncate'],
  ftruncate: ['truncate'],
  rename: ['rename'],
  remove: ['remove'],
  unlink: ['remove'],
} as const satisfies Record<Syscall, readonly string[]>;

/** A call of the simulated kernel that can be made to fail. */
export type Call = (typeof CALLS)[Syscall][number];

/** The resolver's "no such name", which Node reports as `ENOTFOUND`. */
export const NO_SUCH_NAME = failureOf('EAI_NONAME');

function failureNamed(code: string, syscall: Syscall): Failure {
  if (syscall === 'getaddrinfo' && code === 'ENOTFOUND') return NO_SUCH_NAME;
  if (codeOf(failureOf(code)) === code) return failureOf(code);
  const errno = Object.entries(constants.errno).find(([name]) => name === code)?.[1];
  if (errno) return -errno;
  throw argumentError('ERR_INVALID_ARG_VALUE', 'code', "a system error's code, such as 'EIO'", code);
}

/** The errors that wait for one host's next calls. */
export class Faults {
  readonly #armed: { calls: readonly Call[]; failure: Failure }[] = [];

  arm(syscall: Syscall, code: string): void {
    if (!Object.hasOwn(CALLS, syscall)) {
      throw argumentError('ERR_INVALID_ARG_VALUE', 'syscall', `one of ${Object.keys(CALLS).join(', ')}`, syscall);
    }
    this.#armed.push({ calls: CALLS[syscall], failure: failureNamed(code, syscall) });
  }

  /** Uses up the oldest error that waits for `call`, if any does. */
  take(call: Call): Failure | 0 {
    if (this.#armed.length === 0) return 0;
    const index = this.#armed.findIndex(({ calls }) => calls.includes(call));
    return index < 0 ? 0 : (this.#armed.splice(index, 1)[0]?.failure ?? 0);
  }
}
