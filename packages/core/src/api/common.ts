/** An IP address or host name, and a port. */
export interface InetAddress {
  host: string;
  port: number;
}

/** A Unix socket, or a named pipe on Windows. A leading `\0` names an abstract address; unnamed sockets have `''`. */
export interface PathAddress {
  path: string;
}

/** Where a socket listens, connects or sends. */
export type Address = InetAddress | PathAddress;

/** The optional last argument of everything that waits. */
export interface Options {
  /** Rejects the operation with an `AbortError` whose `cause` is the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Rejects the operation with `ETIMEDOUT` after this many milliseconds in total. */
  timeout?: number | undefined;
  /** `false` lets the process exit while the operation waits. */
  ref?: boolean | undefined;
}

/** What everything that a loop opens has in common. */
export interface Resource extends AsyncDisposable {
  /** Releases the resource. Waiting operations reject with `ECANCELED`, later ones with `EBADF`. */
  close(): Promise<void>;
  /** Lets this resource's waiting operations keep the process alive. This is the default. */
  ref(): this;
  /** Lets the process exit although this resource has operations waiting. */
  unref(): this;
}

/** An error as Node's own modules shape it. */
export interface CodedError extends Error {
  code: string;
  errno?: number;
  syscall?: string;
  address?: string;
  port?: number;
  path?: string;
}
