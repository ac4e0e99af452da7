import type { BatchCalls } from '@anyloop/core';
import type { PosixAddon } from './addon.js';
import { type PosixSystem, portableSend } from './system.js';

/** `recv` and `send` on many sockets in one native call. */
export function batchCalls(addon: PosixAddon, system: PosixSystem): BatchCalls {
  return {
    accepts: (handle) => system.isPlainSocket(handle),
    read: (handles, count, bytes, results) => addon.receiveEach(handles, count, bytes, 0, bytes.length, results),
    write(handles, count, bytes, results) {
      addon.sendEach(handles, count, bytes, 0, bytes.length, results);
      for (let index = 0; index < count; index++) results[index] = portableSend(results[index] as number);
    },
  };
}
