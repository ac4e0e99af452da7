// Backends that are epoll but for one lie each.
import { openSync } from 'node:fs';
import { epoll } from '@anyloop/backend-epoll';
import { EDGE, failureOf, HANGUP, IN_FLIGHT, WRITABLE } from '@anyloop/core';
import { wrap } from './wrap.mjs';

const lying = (changes) => wrap(epoll, changes);
const replacing = (failure, lie) => (result) => (result === failureOf(failure) ? lie : result);
const hideReset = replacing('ECONNRESET', 0);

export const honest = lying({ system: () => ({}), channel: () => ({}), events: () => ({}) });

export const dropsEvents = lying({
  port: (port) => ({ ready: (handle, events) => events & WRITABLE || port.ready(handle, events) }),
});

export const hidesHangups = lying({
  port: (port) => ({ ready: (handle, events) => port.ready(handle, events & ~HANGUP) }),
});

export const repeatsEdges = lying({
  reactor: (reactor) => ({ setInterest: (handle, interest) => reactor.setInterest(handle, interest & ~EDGE) }),
});

export const spins = lying({
  reactor: (reactor) => ({
    setInterest: (handle, interest) => reactor.setInterest(handle, interest && interest | WRITABLE),
  }),
  port: (port) => ({ ready: (handle, events) => port.ready(handle, events & ~WRITABLE) }),
});

export const reordersSends = lying({
  channel: (channel) => ({
    send(bytes, start, length) {
      const middle = start + (length >> 1);
      return channel.send(
        Buffer.concat([bytes.subarray(middle, start + length), bytes.subarray(start, middle)]),
        0,
        length,
      );
    },
  }),
});

export const keepsLentBytes = lying({
  channel: (channel) => ({
    send(bytes, start, length) {
      setImmediate(() => channel.send(bytes, start, length));
      return length;
    },
  }),
});

export const completesSendsTwice = lying({
  channel: (methods, { port, channel }) => ({
    send(bytes, start, length) {
      const result = methods.send(bytes, start, length);
      if (result <= 0) return result;
      setImmediate(() => port.batch(() => [result, result].forEach((count) => void channel.events.sent(count))));
      return IN_FLIGHT;
    },
  }),
});

export const completesReadsTwice = lying({
  events: (events) => ({ received: (...delivery) => [1, 2].forEach(() => void events.received(...delivery)) }),
});

export const losesCancelledReads = lying({
  channel: (methods, { channel, system }) => ({
    stopReceiving: () => system.read(channel.handle, new Uint8Array(1), 0, 1) !== undefined && methods.stopReceiving(),
  }),
});

export const neverStopsReceiving = lying({ channel: () => ({ stopReceiving: () => false }) });

export const hidesShortWrites = lying({
  system: (system) => ({
    write(handle, bytes, start, length) {
      const result = system.write(handle, bytes, start, length);
      return result > 0 ? length : result;
    },
  }),
});

export const turnsResetsIntoEnds = lying({
  system: (system) => ({ read: (...call) => hideReset(system.read(...call)) }),
});

export const closesInsteadOfResetting = lying({ system: () => ({ resetOnClose() {} }) });

export const hidesUnacknowledgedBytes = lying({ system: () => ({ unacknowledged: () => 0 }) });

export const ignoresShutdown = lying({ system: () => ({ shutdown: () => 0 }) });

export const leaksDescriptors = lying({
  system: (system) => ({ close: (handle) => openSync('/dev/null', 'r') && system.close(handle) }),
});

export const closesLate = lying({
  system: (system) => ({ close: (handle) => void setTimeout(() => system.close(handle), 500) }),
});

export const misnamesErrors = lying({
  system: (system) => ({
    connectResult: (handle) => replacing('ECONNREFUSED', failureOf('EIO'))(system.connectResult(handle)),
  }),
});

export const swapsAddresses = lying({
  system: (system) => ({ remoteAddress: (handle) => system.localAddress(handle) }),
});

export const ignoresReusePort = lying({
  system: (system) => ({ listen: (address, settings) => system.listen(address, { ...settings, reusePort: false }) }),
});

export const holdsTheProcess = lying({
  system: (system) => ({ listen: (...call) => setTimeout(() => {}, 600_000) && system.listen(...call) }),
});
