import { type Address, failureOf, type Handle, type System } from '@anyloop/core';
import type { Dispatcher } from './dispatcher.js';
import { attempt, outcomeOf } from './failures.js';
import { Listener } from './listener.js';
import { isTooLong } from './socket-file.js';
import { Connection } from './streams/connection.js';
import { NetStream } from './streams/net-stream.js';
import { connectPair } from './streams/pair.js';
import type { Stream } from './streams/stream.js';

/** The seam's non-blocking calls, answered from what Node has delivered so far. */
export function createSystem(dispatcher: Dispatcher): System {
  const streamOf = (handle: Handle) => dispatcher.get(handle) as Stream;
  return {
    async listen(address: Address, settings) {
      const listener = await Listener.open(dispatcher, address, settings);
      return typeof listener === 'number' ? listener : listener.handle;
    },
    accept: (handle) => (dispatcher.get(handle) as Listener).accept(),
    connect(address, settings, local) {
      if ('path' in address && isTooLong(address.path)) return failureOf('ENAMETOOLONG');
      let handle = 0;
      const failure = attempt(() => {
        handle = new Connection(dispatcher, address, settings, local).handle;
      });
      return failure || handle;
    },
    connectResult: (handle) => (dispatcher.get(handle) as Connection).result,
    async pair() {
      const ends = await outcomeOf(connectPair());
      if (typeof ends === 'number') return ends;
      return [new NetStream(dispatcher, ends[0]).handle, new NetStream(dispatcher, ends[1]).handle];
    },

    read: (handle, bytes, start, length) => streamOf(handle).read(bytes, start, length),
    write: (handle, bytes, start, length) => streamOf(handle).write(bytes, start, length),
    shutdown: (handle) => streamOf(handle).shutdown(),
    unacknowledged: (handle) => streamOf(handle).unacknowledged(),
    resetOnClose(handle) {
      streamOf(handle).abortive = true;
    },
    close: (handle) => dispatcher.get(handle).release(),

    localAddress: (handle) => dispatcher.get(handle).local,
    remoteAddress: (handle) => streamOf(handle).remote,
    configure: (handle, settings) => streamOf(handle).configure(settings),
  };
}
