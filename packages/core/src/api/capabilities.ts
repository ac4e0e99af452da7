/** What a backend can do. Asking for something that it cannot do fails with `ENOTSUP`. */
export interface Capabilities {
  /** Sockets and files are the operating system's, so other processes and Node's own modules can reach them. */
  realHost: boolean;
  /** The operating system completes stream reads and writes itself; otherwise the adapter does them on readiness. */
  nativeCompletions: boolean;
  /** The operating system completes file operations itself; otherwise a thread pool does what would block. */
  nativeFiles: boolean;
  /** `socket.fd` is a real descriptor, and `watch` takes one. */
  descriptors: boolean;
  /** `watch` takes `trigger: 'edge'` for a bare descriptor. For a socket or listener it always does. */
  descriptorEdge: boolean;
  /** Watchers set `hangup` before the end of the stream has been read. */
  hangupEvents: boolean;
  /** `{ path }` is a socket file, and such sockets and `pair()` can half-close. Named pipes are neither. */
  unixSockets: boolean;
  /** A `{ path }` that starts with `\0` is an abstract address. */
  abstractAddresses: boolean;
  /** `reusePort` spreads connections over the listeners that share a port. */
  reusePort: boolean;
  /** `sendBufferSize` and `receiveBufferSize` can be set. */
  bufferSizes: boolean;
  /**
   * Connections are accepted before they are asked for, so `backlog` holds no peer back, and those that come while
   * descriptors have run out are dropped unreported.
   */
  eagerAccept: boolean;
  /** A reset destroys the input that had arrived and was not yet read, as it does on Windows. */
  resetDropsInput: boolean;
  /** A connected datagram socket is not told that nobody listens on its peer's port. */
  silentRefusals: boolean;
  /** `loop.adopt` works. */
  adopt: boolean;
  /** `socket.handOver` works. */
  handOver: boolean;
  /** `getOption` and `setOption` work. */
  rawOptions: boolean;
  /** `sendDescriptors` and `takeDescriptors` work on Unix sockets. */
  descriptorPassing: boolean;
  /** `peerCredentials` works on Unix sockets. */
  peerCredentials: boolean;
  /** `tcpInfo` works on TCP sockets. */
  tcpInfo: boolean;
  /** `sendFile` moves bytes inside the kernel; otherwise it copies them. */
  zeroCopyFiles: boolean;
  /** `pipeTo` moves bytes inside the kernel; otherwise it copies them. */
  zeroCopyPipes: boolean;
  /** `loop.bind` works for UDP. */
  datagrams: boolean;
  /** `loop.bind` takes a `{ path }`. */
  unixDatagrams: boolean;
  /** Datagram sockets can broadcast and join multicast groups. */
  multicast: boolean;
  /** Datagram sockets can set and read ECN marks. */
  ecn: boolean;
  /** On a socket that is bound to every address, a reply to a datagram leaves from the address that was asked. */
  replySource: boolean;
}
