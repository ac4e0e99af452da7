// Backends whose system calls often move fewer bytes than they could, as any kernel may.
import { epoll } from '@anyloop/backend-epoll';
import { createUringBackend } from '@anyloop/backend-uring';
import { LARGEST_COPIED } from '@anyloop/core';
import { observed } from './observed.mjs';
import { wrap } from './wrap.mjs';

const CUTS = [1, Infinity, 3, 4097, Infinity, 100, 20_000];

let calls = 0;
const cut = (length) => Math.min(length, CUTS[calls++ % CUTS.length]);

function shortCalls(system) {
  return {
    read: (handle, bytes, start, length) => system.read(handle, bytes, start, cut(length)),
    write: (handle, bytes, start, length) => system.write(handle, bytes, start, cut(length)),
    sendFile: (handle, file, position, length) => system.sendFile(handle, file, position, cut(length)),
    writeDescriptors: (handle, bytes, fds) =>
      system.writeDescriptors(handle, bytes.subarray(0, cut(bytes.length)), fds),
    openSplicer() {
      const splicer = system.openSplicer();
      return {
        fill: (source) => splicer.fill(source),
        drain: (target, length) => splicer.drain(target, cut(length)),
        close: () => splicer.close(),
      };
    },
  };
}

/** The ring's sends are short too, and what one of its receives brought comes in two completions. */
function shortCompletions(channel) {
  return {
    // A longer send is in the caller's buffer, and a short part of that must not be mistaken for bytes that may wait.
    send: (bytes, start, length) => channel.send(bytes, start, length > LARGEST_COPIED ? length : cut(length)),
    ...(channel.receiveCompleted && {
      receiveCompleted(result, payload, start, more) {
        const first = result > 1 ? cut(result) : result;
        if (first === result) return channel.receiveCompleted(result, payload, start, more);
        channel.receiveCompleted(first, payload, start, true);
        channel.receiveCompleted(result - first, payload, start + first, more);
      },
    }),
  };
}

export const choppyEpoll = observed(wrap(epoll, { system: shortCalls }));
export const choppyRing = observed(
  wrap(createUringBackend({ eager: true }), { system: shortCalls, channel: shortCompletions }),
);
