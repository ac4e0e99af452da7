import { readFileSync } from 'node:fs';

/**
 * Whether a seccomp filter may be in force, so that a system call which Node itself never makes could be fatal.
 *
 * Docker's filter fails the calls that it forbids, but systemd's `SystemCallFilter` kills the process, and a process can
 * neither read its filter nor try a call safely. Even a child process to try it in needs calls that may be forbidden.
 */
export function mayHaveSeccompFilter(): boolean {
  if (process.platform !== 'linux') return false;
  try {
    return /^Seccomp:\s*[1-9]/m.test(readFileSync('/proc/self/status', 'latin1'));
  } catch {
    // A sandbox that hides /proc is just the kind that has a filter.
    return true;
  }
}
