import assert from 'node:assert/strict';
import type { File, Socket } from '@anyloop/core';
import { type Tracked, track } from './assertions.js';
import { assertWholePattern, KIB, MIB, pattern } from './bytes.js';
import type { Context } from './context.js';
import { readExactly, readToEnd } from './styles.js';

/** More bytes than a `narrowTcp` connection can hold while nobody reads. */
export function tooMuch(t: Context): number {
  return t.capabilities.bufferSizes ? 2 * MIB : 16 * MIB;
}

/** A connection whose writer is stuck in the middle of a write, because its reader does not read. */
export interface Congestion {
  writer: Socket;
  reader: Socket;
  /** The write that has started and cannot finish. */
  write: Tracked<void>;
  /** How much of the `pattern` stream has been given to the writer. */
  length: number;
}

/** Writes the `pattern` stream until a write blocks. Windows can take one write of any size, so it may need two. */
export async function congest(t: Context, ends?: [Socket, Socket], signal?: AbortSignal): Promise<Congestion> {
  const [writer, reader] = ends ?? (await t.narrowTcp());
  for (let length = tooMuch(t); length <= 8 * tooMuch(t); length += tooMuch(t)) {
    const write = track(writer.write(pattern(tooMuch(t), length - tooMuch(t)), { signal }));
    // On a slow machine a write that is only slow, because the reader's backend is still reading ahead, looks blocked too.
    for (let before = -1; before < writer.bytesWritten && !write.settled; await t.quiet()) before = writer.bytesWritten;
    if (!write.settled) return { writer, reader, write, length };
    await write.promise;
  }
  assert.fail('Writes keep resolving although nobody reads');
}

/** Calls `tryWrite` with the `pattern` stream until there is no room even after a pause, and gives the count. */
export async function fillWithTryWrite(t: Context, socket: Socket): Promise<number> {
  let total = 0;
  for (let before = -1; before < total; await t.quiet()) {
    before = total;
    for (let count: number | null = 0; count !== null; count = socket.tryWrite(pattern(64 * KIB, total))) {
      total += count;
      assert.ok(total <= 8 * tooMuch(t), 'tryWrite keeps taking bytes although nobody reads');
    }
  }
  return total;
}

/** Asserts that `text` still travels from one socket to the other, with nothing before it. */
export async function assertCarries(from: Socket, to: Socket, text = 'still here'): Promise<void> {
  const [, bytes] = await Promise.all([from.write(text), readExactly(to, text.length)]);
  assert.equal(bytes.toString(), text);
}

/** Asserts that what is left of the stream is `text`, and then a clean end. */
export async function assertRest(t: Context, socket: Socket, text: string): Promise<void> {
  assert.equal((await readToEnd(t, socket)).toString(), text);
}

/** Asserts that the stream is `length` bytes of the `pattern` stream, and then a clean end. */
export async function assertStream(t: Context, socket: Socket, length: number): Promise<void> {
  assertWholePattern(await readToEnd(t, socket), length);
}

/** Writes `data` and then the end of the stream. */
export async function sendAll(socket: Socket, data: Uint8Array | string): Promise<void> {
  await Promise.all([socket.write(data), socket.shutdown()]);
}

/** A server's usual handler: sends back all that it gets. */
export function echo(socket: Socket): Promise<unknown> {
  return socket.receive((chunk) => socket.write(chunk));
}

/** Writes to `socket` until a write fails, and rejects with that failure. */
export async function writeUntilFailure(t: Context, socket: Socket): Promise<never> {
  for (;;) {
    await socket.write('anyone there?');
    await t.loop.sleep(1);
  }
}

/** An open file that holds `length` bytes of the `pattern` stream. */
export async function patternFile(t: Context, length: number): Promise<File> {
  const file = await t.loop.open(t.path('pattern'), 'w+');
  await file.write(pattern(length), 0);
  return file;
}

/** A signal that fires at one of the moments at which an operation can be caught: at once, or a little later. */
export function abortSoon(t: Context, moment: number): { signal: AbortSignal; arm(): void } {
  const controller = new AbortController();
  const abort = () => controller.abort();
  const moments = [abort, () => queueMicrotask(abort), () => setImmediate(abort), () => t.loop.timer(0, abort)];
  return { signal: controller.signal, arm: moments[moment % moments.length] as () => void };
}
