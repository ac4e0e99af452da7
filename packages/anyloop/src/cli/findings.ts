// The settings of the host that keep a backend from working, or a server from growing.
import { readFileSync } from 'node:fs';
import { mayHaveSeccompFilter } from '@anyloop/native';
import type { BackendProbe } from 'anyloop';

/** A setting that is in the way, and how to change it. */
export interface Finding {
  topic: 'sysctl' | 'seccomp' | 'memlock' | 'descriptors';
  problem: string;
  remedy: string;
}

type Limits = Record<string, { soft: number | 'unlimited' } | undefined>;

/** Below this, a server meets `EMFILE` at an ordinary load. */
const FEW_DESCRIPTORS = 8192;

/** Only Linux has these files, and an older or sandboxed one not all of them. */
function readKernelFile(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

function sysctl(): Finding | undefined {
  const setting = readKernelFile('/proc/sys/kernel/io_uring_disabled');
  const effect = { 1: 'allows io_uring only to kernel.io_uring_group', 2: 'turns io_uring off' }[setting];
  if (!effect) return;
  return {
    topic: 'sysctl',
    problem: `kernel.io_uring_disabled is ${setting}, which ${effect}.`,
    remedy: 'As root, run: sysctl kernel.io_uring_disabled=0',
  };
}

function seccomp(ringWorks: boolean): Finding | undefined {
  if (!mayHaveSeccompFilter()) return;
  const askForIt = 'Set ANYLOOP_BACKEND=uring,epoll.';
  if (ringWorks) {
    const problem =
      'io_uring works, but under a seccomp filter auto does not try it, since some filters kill for that.';
    return { topic: 'seccomp', problem, remedy: askForIt };
  }
  return {
    topic: 'seccomp',
    problem: 'This process runs under a seccomp filter, which may be what refuses io_uring.',
    remedy:
      "Allow io_uring_setup, io_uring_enter and io_uring_register in the container's seccomp profile or the " +
      `service's SystemCallFilter. ${askForIt}`,
  };
}

function memlock(limits: Limits): Finding | undefined {
  const bytes = limits.max_locked_memory_bytes?.soft;
  if (typeof bytes !== 'number') return;
  return {
    topic: 'memlock',
    problem: `The rings of all this user's processes count against a memlock limit of ${Math.floor(bytes / 1024)} KiB.`,
    remedy: 'Raise it: ulimit -l, LimitMEMLOCK= in a systemd unit, or --ulimit memlock= for Docker.',
  };
}

function descriptors(limits: Limits): Finding | undefined {
  const most = limits.open_files?.soft;
  if (typeof most !== 'number' || most >= FEW_DESCRIPTORS) return;
  return {
    topic: 'descriptors',
    problem: `This process may open only ${most} descriptors, and each connection takes one.`,
    remedy: 'Raise the hard limit: ulimit -Hn, LimitNOFILE= in a systemd unit, or --ulimit nofile= for Docker.',
  };
}

/** A setting of io_uring's counts only if it can explain the error that the kernel really gave. */
export function findObstacles(backends: BackendProbe[]): Finding[] {
  const { userLimits: limits = {} } = process.report.getReport() as { userLimits?: Limits };
  const { available = false, reason = '' } = backends.find(({ name }) => name === 'uring') ?? {};
  const refusedWith = (...codes: string[]): boolean => codes.some((code) => reason.includes(`failed with ${code}`));
  return [
    refusedWith('EPERM') && sysctl(),
    (available || reason.includes('filter kills') || refusedWith('EPERM', 'EACCES', 'ENOSYS')) && seccomp(available),
    refusedWith('ENOMEM') && memlock(limits),
    descriptors(limits),
  ].filter((each) => typeof each === 'object');
}
