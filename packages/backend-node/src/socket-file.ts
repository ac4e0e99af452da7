import { randomUUID } from 'node:crypto';
import { linkSync, lstatSync, renameSync, unlinkSync } from 'node:fs';
import type { Server } from 'node:net';
import { dirname } from 'node:path';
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

function hasFile(path: string): boolean {
  return !WINDOWS && !path.startsWith('\0');
}

function absolute(path: string): string {
  // Unlike `resolve`, this leaves .. to the kernel, which follows links.
  return path.startsWith('/') ? path : `${process.cwd()}/${path}`;
}

/** What to have Node listen on. libuv removes that name in the end, when the working directory may be another. */
export function nameToBind(path: string): string {
  return hasFile(path) && !isTooLong(absolute(path)) ? absolute(path) : asPipeName(path);
}

/** Tells the file at `path` from any that replaces it. */
function identify(path: string): string | undefined {
  let identity: string | undefined;
  attempt(() => {
    const { dev, ino } = lstatSync(path, { bigint: true });
    identity = `${dev}:${ino}`;
  });
  return identity;
}

const closers = new Set<() => void>();

/** Gives the function that closes a server which has just bound `path`, and removes its own file but no other. */
export function closerOf(server: Server, path: string): () => void {
  if (!hasFile(path)) return () => server.close();
  const [bound, ownPath, identity] = [nameToBind(path), absolute(path), identify(path)];
  function close(): void {
    closers.delete(close);
    const isOurs = identity !== undefined && identify(ownPath) === identity;
    // libuv removes whatever has the bound name by now, so a file that is not ours is put back afterwards.
    const spare = `${dirname(bound)}/.anyloop-${randomUUID()}`;
    const isSaved = identify(bound) !== identity && attempt(() => linkSync(bound, spare)) === 0;
    server.close();
    if (isOurs && bound !== ownPath) attempt(() => unlinkSync(ownPath));
    if (isSaved) attempt(() => renameSync(spare, bound));
  }
  closers.add(close);
  return close;
}

/** Closes this thread's servers that have a socket file, because the thread is ending. */
export function removeSocketFiles(): void {
  for (const close of closers) close();
}
