import { spawnSync } from 'node:child_process';
import type { BackendProbe } from 'anyloop';
import { ownFolder } from './own-package.js';

const TRY_THE_RING = `
  try {
    require(process.argv[1]).createLoop({ backend: 'uring' }).close();
    console.log(JSON.stringify({ available: true }));
  } catch ({ reason, remedy }) {
    console.log(JSON.stringify({ available: false, reason, remedy }));
  }`;

/** Tries io_uring in a child process, which a seccomp filter may kill. Gives nothing if the child could not tell. */
export function probeRingInChild(): BackendProbe | undefined {
  if (process.permission?.has('child') === false) return undefined;
  const { signal, status, stdout } = spawnSync(process.execPath, ['-e', TRY_THE_RING, ownFolder], { encoding: 'utf8' });
  if (signal === 'SIGSYS') {
    const reason = 'a seccomp filter kills the process that asks for it';
    return {
      name: 'uring',
      available: false,
      reason,
      remedy: "Allow io_uring in the filter, or use the 'epoll' backend.",
    };
  }
  return status === 0 ? { name: 'uring', ...JSON.parse(stdout) } : undefined;
}
