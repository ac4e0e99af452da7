import type { Socket, Trigger } from '@anyloop/core';
import { KIB } from './bytes.js';
import type { Context } from './context.js';

/** Reads a socket to its end, and gives each chunk to `sink`, whose to keep it is. */
export type Reader = (t: Context, socket: Socket, sink: (chunk: Buffer) => void) => Promise<unknown>;

/** Writes all of `bytes`. */
export type Writer = (t: Context, socket: Socket, bytes: Uint8Array) => Promise<void>;

const READ_SIZE = 48 * KIB;

/** Calls `step` on each event of a watcher, until it says that it is done or throws. */
function watchUntil(t: Context, socket: Socket, direction: string, trigger: Trigger, step: () => boolean) {
  const interest = { [direction]: true };
  return new Promise<void>((resolve, reject) => {
    const watcher = t.loop.watch(socket, { ...interest, trigger }, () => {
      try {
        if (step()) resolve(watcher.close());
        else if (trigger === 'oneshot') watcher.update(interest);
      } catch (error) {
        void watcher.close();
        reject(error);
      }
    });
  });
}

function watchingReader(trigger: Trigger): Reader {
  return (t, socket, sink) => {
    const buffer = Buffer.alloc(READ_SIZE);
    return watchUntil(t, socket, 'readable', trigger, () => {
      for (let count = socket.tryRead(buffer); count !== null; count = socket.tryRead(buffer)) {
        if (count === 0) return true;
        sink(Buffer.from(buffer.subarray(0, count)));
        if (trigger !== 'edge') break;
      }
      return false;
    });
  };
}

function watchingWriter(trigger: Trigger): Writer {
  return (t, socket, bytes) => {
    let sent = 0;
    return watchUntil(t, socket, 'writable', trigger, () => {
      while (sent < bytes.length) {
        const count = socket.tryWrite(bytes.subarray(sent));
        sent += count ?? 0;
        if (count === null || trigger !== 'edge') break;
      }
      return sent === bytes.length;
    });
  };
}

/** Every way to read a stream. */
export const readers = {
  async read(_t, socket, sink) {
    const buffer = Buffer.alloc(READ_SIZE);
    for (let count = await socket.read(buffer); count > 0; count = await socket.read(buffer)) {
      sink(Buffer.from(buffer.subarray(0, count)));
    }
  },
  receive: (_t, socket, sink) => socket.receive(sink),
  async iteration(_t, socket, sink) {
    for await (const chunk of socket) sink(chunk);
  },
  async tryRead(_t, socket, sink) {
    const buffer = Buffer.alloc(READ_SIZE);
    for (let count = socket.tryRead(buffer); count !== 0; count = socket.tryRead(buffer)) {
      if (count === null) await socket.readable();
      else sink(Buffer.from(buffer.subarray(0, count)));
    }
  },
  'a level watcher': watchingReader('level'),
  'an edge watcher': watchingReader('edge'),
  'a oneshot watcher': watchingReader('oneshot'),
} satisfies Record<string, Reader>;

/** Every way to write a stream. */
export const writers = {
  write: (_t, socket, bytes) => socket.write(bytes),
  async tryWrite(_t, socket, bytes) {
    for (let sent = 0; sent < bytes.length; ) {
      const count = socket.tryWrite(bytes.subarray(sent));
      if (count === null) await socket.writable();
      else sent += count;
    }
  },
  'a level watcher': watchingWriter('level'),
  'an edge watcher': watchingWriter('edge'),
  'a oneshot watcher': watchingWriter('oneshot'),
} satisfies Record<string, Writer>;

/** All that is left of a stream. */
export async function readToEnd(t: Context, socket: Socket, reader: Reader = readers.read): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await reader(t, socket, (chunk) => void chunks.push(chunk));
  return Buffer.concat(chunks);
}

/** The next `length` bytes, however many reads they take. */
export async function readExactly(socket: Socket, length: number): Promise<Buffer> {
  const bytes = Buffer.alloc(length);
  for (let filled = 0; filled < length; ) {
    const count = await socket.read(bytes.subarray(filled));
    if (count === 0) throw new Error(`The stream ended after ${filled} bytes of ${length}`);
    filled += count;
  }
  return bytes;
}
