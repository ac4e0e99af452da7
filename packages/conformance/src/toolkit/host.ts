import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { constants, fstatSync, openSync, readdirSync, type Stats, statSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { isMainThread } from 'node:worker_threads';
import type { Context } from './context.js';

const IDLE_WINDOW_MS = 40;
const IDLE_ATTEMPTS = 25;
const LEAK_ATTEMPTS = 40;

/** Stats a descriptor. Deno's node:fs knows only those that it opened itself, and FreeBSD may have no /dev/fd. */
export function statDescriptor(fd: number): Stats {
  return 'deno' in process.versions ? statSync(`/dev/fd/${fd}`) : fstatSync(fd);
}

function isOpen(fd: number): boolean {
  try {
    return Boolean(statDescriptor(fd));
  } catch {
    return false;
  }
}

/** How many descriptors the process has open, or 0 on Windows, which cannot list them. */
export function countDescriptors(): number {
  if (process.platform === 'win32') return 0;
  // FreeBSD's /dev/fd lists only the standard streams, unless fdescfs is mounted there.
  if (process.platform === 'freebsd') return Array.from({ length: 4096 }, (_, fd) => fd).filter(isOpen).length;
  return readdirSync(process.platform === 'linux' ? '/proc/self/fd' : '/dev/fd').length;
}

/**
 * Asserts that `action` leaves no more open than it found, by the loop's count and by the host's.
 * It runs twice, because Node and the backend open some descriptors on first use and keep them.
 */
export async function assertNoLeak(t: Context, action: () => Promise<unknown>): Promise<void> {
  const count = () => {
    const { socket, listener, file } = t.loop.metrics().open;
    return socket + listener + file + (t.capabilities.realHost ? countDescriptors() : 0);
  };
  await action();
  await t.quiet();
  const before = count();
  await action();
  for (let attempt = 0; attempt < LEAK_ATTEMPTS && count() > before; attempt++) await t.quiet();
  assert.ok(count() <= before, `${count() - before} more descriptors or resources are open than before`);
}

/** Asserts that the loop sleeps. One calm window is proof, since a busy one may be the garbage collector's doing. */
export async function assertIdle(t: Context): Promise<void> {
  let activity = '';
  for (let attempt = 0; attempt < IDLE_ATTEMPTS; attempt++) {
    const batchesBefore = t.loop.metrics().batches.count;
    const cpuBefore = process.cpuUsage();
    await t.loop.sleep(IDLE_WINDOW_MS);
    const batches = t.loop.metrics().batches.count - batchesBefore;
    const { user, system } = process.cpuUsage(cpuBefore);
    // Other threads' time counts as the process's, and virtual time says nothing about the CPU.
    const cpuMs = t.capabilities.realHost && isMainThread ? (user + system) / 1000 : 0;
    if (batches <= 4 && cpuMs < IDLE_WINDOW_MS / 5) return;
    activity = `${batches} wake-ups and ${cpuMs} ms of CPU in ${IDLE_WINDOW_MS} ms`;
  }
  assert.fail(`The loop spins: ${activity}`);
}

type Collector = (synchronous: boolean) => void;

let collector = (globalThis as { Bun?: { gc: Collector } }).Bun?.gc;

/** Runs a full garbage collection. */
export function collectGarbage(): void {
  if (!collector) {
    setFlagsFromString('--expose-gc');
    const gc = runInNewContext('gc');
    collector = () => gc();
  }
  collector(true);
}

/** Takes a buffer's memory away, as posting it to a worker does. */
export function detach(bytes: Uint8Array): void {
  structuredClone(bytes.buffer, { transfer: [bytes.buffer as ArrayBuffer] });
}

/** Makes a FIFO and opens both ends, which the caller closes. Needs `POSIX_HOST`. */
export function openFifo(t: Context, name = 'fifo'): { readEnd: number; writeEnd: number } {
  const path = t.path(name);
  execFileSync('mkfifo', [path]);
  const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return { readEnd, writeEnd: openSync(path, constants.O_WRONLY) };
}
