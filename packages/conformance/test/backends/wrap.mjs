/**
 * A backend that is `base` with some parts replaced. Each of `changes` gets the true part and returns the methods to
 * put over it: `system`, `reactor`, `port`, `events` (a stream's ChannelEvents) or `channel`.
 * The last two suit a reactor only, since they put the adapter's channel in the place of the backend's own.
 */
export function wrap(base, changes) {
  const change = (name, part, ...context) => {
    const replaced = changes[name]?.(part, ...context) ?? {};
    return new Proxy(part, {
      get: (_, key) => replaced[key] ?? (typeof part[key] === 'function' ? part[key].bind(part) : part[key]),
    });
  };
  return {
    ...base,
    open(port) {
      const driver = base.open(change('port', port));
      const { system } = driver;
      const open = (handle, _kind, events) =>
        change('channel', port.emulate(handle, change('events', events)), { handle, system, port, events });
      return {
        ...driver,
        system: change('system', system, port),
        // These would go around a changed `read` or `write`.
        batchCalls: changes.system ? undefined : driver.batchCalls,
        reactor: change('reactor', driver.reactor),
        proactor: changes.channel || changes.events ? { open } : driver.proactor,
      };
    },
  };
}
