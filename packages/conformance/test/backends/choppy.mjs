// Backends whose system calls often move fewer bytes than they could, as any kernel may.
import { epoll } from '@anyloop/backend-epoll';
import { uring } from '@anyloop/backend-uring';
import { wrap } from './wrap.mjs';

const CUTS = [1, Infinity, 3, 4097, Infinity, 100, 20_000];

function shortCalls(system) {
  let calls = 0;
  const cut = (length) => Math.min(length, CUTS[calls++ % CUTS.length]);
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

export const choppyEpoll = wrap(epoll, { system: shortCalls });
export const choppyRing = wrap(uring, { system: shortCalls });
