import { type ReadableByteStreamController, ReadableStream, WritableStream } from 'node:stream/web';
import { checkSocket, type Socket } from '@anyloop/core';

/** A socket's two directions, in the shape that `pipeThrough` takes. */
export interface WebStreams {
  readable: ReadableStream<Uint8Array>;
  writable: WritableStream<Uint8Array | string>;
}

/** Reads land here and are copied out, because a byte stream detaches the buffer of each chunk that it is given. */
let scratch: Uint8Array | undefined;

/** Gives the stream what the socket has now, and says how much that was: 0 at the end, `null` for nothing yet. */
function pass(socket: Socket, controller: ReadableByteStreamController): number | null {
  const request = controller.byobRequest as { view: ArrayBufferView; respond(count: number): void } | null;
  scratch ??= new Uint8Array(65_536);
  const target = request
    ? new Uint8Array(request.view.buffer, request.view.byteOffset, request.view.byteLength)
    : scratch;
  const count = socket.tryRead(target);
  if (count === null) return null;
  if (count === 0) controller.close();
  if (request) request.respond(count);
  else if (count > 0) controller.enqueue(scratch.slice(0, count));
  return count;
}

/**
 * Takes over `socket` as a byte `ReadableStream` and a `WritableStream`. Closing the writable shuts the write side, and
 * the socket closes once both are finished. Aborting the writable, or a failure of either, resets it.
 */
export function toWebStreams(socket: Socket): WebStreams {
  checkSocket(socket);
  const cancelled = new AbortController();
  let openSides = 2;
  const finishSide = () => (--openSides === 0 ? socket.close() : undefined);
  const abandon = (error: unknown): never => {
    void socket.reset();
    throw error;
  };

  const readable = new ReadableStream({
    type: 'bytes',
    async pull(controller) {
      try {
        // Waiting comes first even if there are bytes, because that is where a flood gives way to others.
        let count: number | null = null;
        while (count === null) {
          await socket.readable({ signal: cancelled.signal });
          if (cancelled.signal.aborted) return;
          count = pass(socket, controller);
        }
        if (count === 0) void finishSide();
      } catch (error) {
        if (!cancelled.signal.aborted) abandon(error);
      }
    },
    cancel() {
      cancelled.abort();
      return finishSide();
    },
  });

  const writable = new WritableStream<Uint8Array | string>({
    start(controller) {
      // The sink's own `abort` would wait for a write that the peer is holding up.
      (controller as typeof controller & { signal: AbortSignal }).signal.addEventListener('abort', () =>
        socket.reset(),
      );
    },
    write: async (chunk) => {
      try {
        await socket.write(chunk);
      } catch (error) {
        abandon(error);
      }
    },
    close: () => socket.shutdown().then(finishSide, abandon),
  });

  return { readable, writable };
}
