import type { Handle } from '@anyloop/core';
import type { Sockets } from './sockets.js';

type OptionName = readonly [level: number, name: number];
type Option = readonly [level: number, name: number, value: number];

/**
 * Gives accepted connections their listener's options.
 *
 * Linux copies them itself, but macOS leaves out the keep-alive times, and gVisor `TCP_NODELAY` as well. Setting them on
 * every connection would cost system calls where none is needed. So a listener's first connection is compared with it,
 * and only the options that differ are set on that connection and on later ones.
 */
export class InheritedOptions {
  private readonly names: readonly OptionName[];
  private readonly missingByListener = new Map<Handle, readonly Option[]>();

  constructor(private readonly sockets: Sockets) {
    const { IPPROTO_TCP, SOL_SOCKET, TCP_NODELAY, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT, SO_KEEPALIVE } =
      sockets.addon;
    this.names = [
      [IPPROTO_TCP, TCP_NODELAY],
      [IPPROTO_TCP, TCP_KEEPIDLE],
      [IPPROTO_TCP, TCP_KEEPINTVL],
      [IPPROTO_TCP, TCP_KEEPCNT],
      [SOL_SOCKET, SO_KEEPALIVE],
    ];
  }

  /** Failures are ignored: they mean that the connection is gone already, which its first read or write will report. */
  passOn(listener: Handle, connection: Handle): void {
    const missing = this.missingByListener.get(listener) ?? this.compare(listener, connection);
    for (const [level, name, value] of missing) this.sockets.setInteger(connection, level, name, value);
  }

  /** For a listener that is closed, or whose options have changed. */
  forget(listener: Handle): void {
    this.missingByListener.delete(listener);
  }

  private compare(listener: Handle, connection: Handle): readonly Option[] {
    const { sockets } = this;
    const missing = this.names
      .map(([level, name]): Option => [level, name, sockets.getInteger(listener, level, name)])
      .filter(([level, name, value]) => value >= 0 && sockets.getInteger(connection, level, name) !== value);
    this.missingByListener.set(listener, missing);
    return missing;
  }
}
