import { AdapterChannel } from '@anyloop/core';

/** A batched read stops once its buffer has less room than this. */
const AMPLE_ROOM = 64 * 1024;

/** A view of `part` in which `replaced` comes first. */
function overlay(part, replaced) {
  return new Proxy(part, {
    get: (_, key) => replaced[key] ?? (typeof part[key] === 'function' ? part[key].bind(part) : part[key]),
  });
}

/** Batched calls that go through `system`, so that what was changed there also happens to the adapter's batches. */
function batchedThrough(system, calls) {
  return {
    accepts: (handle) => calls.accepts(handle),
    read(handles, count, bytes, results) {
      let index = 0;
      for (let start = 0; index < count && bytes.length - start >= AMPLE_ROOM; index++) {
        if (handles[index] === -1) continue;
        results[index] = system.read(handles[index], bytes, start, AMPLE_ROOM);
        start += Math.max(results[index], 0);
      }
      return index;
    },
    write(handles, count, bytes, results) {
      for (let index = 0, start = 0; index < count; index++) {
        const length = results[index];
        if (handles[index] !== -1) results[index] = system.write(handles[index], bytes, start, length);
        start += length;
      }
    },
  };
}

/**
 * A backend that is `base`, a reactor or the ring, with some parts replaced. Each of `changes` gets the true part and
 * returns the methods to put over it: `system`, `reactor`, `batchCalls`, `port`, `channel` or `events` (a channel's).
 * A channel's methods are replaced on the object itself, so the ring's completions and the adapter's calls meet them too.
 */
export function wrap(base, changes) {
  const change = (name, part, ...context) => (changes[name] ? overlay(part, changes[name](part, ...context)) : part);

  const changeChannel = (channel, context) => {
    // The methods as they are now, which an inner `wrap` may have changed already.
    const before = Object.assign(Object.create(Object.getPrototypeOf(channel)), channel);
    const methods = new Proxy(before, { get: (_, key) => before[key]?.bind(channel) });
    Object.assign(channel, changes.channel?.(methods, { ...context, channel }));
    if (!changes.events) return channel;
    let events;
    return Object.defineProperty(channel, 'events', {
      get: () => events,
      set(owner) {
        events = change('events', owner);
      },
    });
  };

  return {
    ...base,
    open(port) {
      const driver = base.open(change('port', port));
      const system = change('system', driver.system, port);
      const batchCalls = changes.system ? batchedThrough(system, driver.batchCalls) : driver.batchCalls;
      return {
        ...driver,
        system,
        batchCalls: change('batchCalls', batchCalls),
        reactor: change('reactor', driver.reactor),
        channelFor(context, handle, kind) {
          const channel = driver.channelFor?.(context, handle, kind) ?? new AdapterChannel(context, handle, kind);
          return changeChannel(channel, { system: driver.system, port });
        },
      };
    },
  };
}
