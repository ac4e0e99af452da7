import { randomUUID } from 'node:crypto';
import { linkSync, lstatSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { attempt } from './failures.js';

const WINDOWS = process.platform === 'win32';
/** The size of `sun_path`, less its terminator. */
const LONGEST_PATH = process.platform === 'linux' ? 107 : 103;

/** Whether Node would cut `path` short without a word, and so use another socket than the one that was named. */
export function isTooLong(path: string): boolean {
  return !WINDOWS && Buffer.byteLength(path) > LONGEST_PATH + (path.startsWith('\0') ? 1 : 0);
}

/** Node takes a path that looks like a number for a port. */
export function asPipeName(path: string): string {
  return Number(path) >= 0 ? `./${path}` : path;
}

/** Tells the file at `path` from any that replaces it. Named pipes and abstract addresses have none. */
export function identify(path: string): string | undefined {
  let identity: string | undefined;
  if (WINDOWS || path.startsWith('\0')) return identity;
  attempt(() => {
    const { dev, ino } = lstatSync(path, { bigint: true });
    identity = `${dev}:${ino}`;
  });
  return identity;
}

/** Runs `close`, in which libuv unlinks `path` whoever's it is by now, and puts back a file that is not `identity`. */
export function closeSparingOthers(path: string, identity: string | undefined, close: () => void): void {
  const current = identify(path);
  const spare = join(dirname(path), `.anyloop-${randomUUID()}`);
  const linked = current !== undefined && current !== identity && attempt(() => linkSync(path, spare)) === 0;
  close();
  if (linked) attempt(() => renameSync(spare, path));
}
