import {
  type Address,
  type DescriptorInfo,
  type Failure,
  failureOf,
  type Handle,
  type InetAddress,
  type ListenSettings,
  type PeerCredentials,
  type Result,
  type StreamKind,
  type StreamSettings,
  type System,
  type TcpInfo,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { PosixAddon } from './addon.js';
import { BusyListeners } from './busy-listeners.js';
import { belongsToFs, checkListener, closeThroughFs, inspect, isBlocking, streamKindOf } from './descriptors.js';
import { IN_GVISOR } from './gvisor.js';
import { InheritedOptions } from './inherited-options.js';
import { PassedDescriptors } from './passed-descriptors.js';
import { PeerTable } from './peers.js';
import type { Sockets } from './sockets.js';
import { zeroCopyCalls } from './zero-copy.js';

/**
 * When no descriptor is free, Linux leaves a client in the backlog, but these take it out first and then disconnect it.
 * So there, accepting begins by finding out whether one is free.
 */
const ACCEPT_DROPS_CLIENTS = process.platform === 'darwin' || IN_GVISOR;

const IO_ERROR = failureOf('EIO');
const NOT_CONNECTED = failureOf('ENOTCONN');
/** What setting an option on a finished connection fails with, on the BSDs. */
const CONNECTION_IS_OVER = [failureOf('EINVAL'), failureOf('ECONNRESET')];
/** Failures of a send on the BSDs, each with what Linux says in the same situation. */
const SEND_FAILURES = new Map([
  // macOS, while the socket is being torn down.
  [failureOf('EPROTOTYPE'), failureOf('ECONNRESET')],
  // The peer of a Unix socket has closed.
  [NOT_CONNECTED, failureOf('EPIPE')],
  // The kernel is short of network buffers for the moment.
  [failureOf('ENOBUFS'), WOULD_BLOCK],
]);
/** Some systems keep IPv4 from an IPv6 socket by default, which could then not connect to a mapped address. */
const UNSHARED = { reuseAddress: false, reusePort: false, ipv6Only: false };
const ANY_LISTENER_MAY_BLOCK = process.platform === 'darwin';
const LONGEST_KEEP_ALIVE_SECONDS = 32_767;
/** As in node:net and on Windows. With the system's own values, a dead peer takes over ten minutes to notice. */
const PROBE_INTERVAL_SECONDS = 1;
const PROBES = 10;

const LOOPBACK_BY_WILDCARD = new Map([
  ['0.0.0.0', '127.0.0.1'],
  ['::', '::1'],
]);

/** Linux takes a wildcard to mean this machine. FreeBSD from version 15 on refuses to connect to one. */
function withoutWildcard(remote: Address, local: InetAddress | undefined): Address {
  if ('path' in remote) return remote;
  const loopback = LOOPBACK_BY_WILDCARD.get(remote.host);
  if (loopback === undefined) return remote;
  return { host: local && !LOOPBACK_BY_WILDCARD.has(local.host) ? local.host : loopback, port: remote.port };
}

/** The result of a send, with a failure put as Linux would put it. */
export function portableSend(result: Result): Result {
  return result >= 0 ? result : (SEND_FAILURES.get(result) ?? result);
}

/** This thread's adopted descriptors that node:fs must close. */
const adoptedFromFs = new Set<Handle>();

/** What must be known of a stream for which plain `recv` and `send` will not do. */
interface SpecialStream {
  /** An adopted pipe, terminal or file is no socket, and is served by `read` and `write`. */
  kind: StreamKind;
  /** It is an adopted socket in blocking mode, which other processes may rely on. */
  isBlocking?: boolean;
  /** It keeps the descriptors that its peer sends. */
  passed?: PassedDescriptors;
}

const isSocket = (kind: StreamKind): boolean => kind === 'tcp' || kind === 'path';

/** Streams and listeners on any Unix. A handle is the descriptor. */
export class PosixSystem implements System {
  readonly sendFile: System['sendFile'];
  readonly openSplicer: System['openSplicer'];
  private readonly addon: PosixAddon;
  private readonly peers: PeerTable;
  /** The path that each Unix socket was connected to. The BSDs forget it when the peer closes. */
  private readonly connectedPaths = new Map<Handle, Address>();
  private readonly inheritedOptions: InheritedOptions;
  private readonly busyListeners = process.platform === 'linux' ? undefined : new BusyListeners();
  private readonly specialStreams = new Map<Handle, SpecialStream>();
  /** The streams that have been shut down, where the kernel counts the FIN as one more unacknowledged byte. */
  private readonly endsInCount = new Set<Handle>();
  private readonly inheritedListeners = new Set<Handle>();
  private readonly values = new Float64Array(4);

  constructor(private readonly sockets: Sockets) {
    this.addon = sockets.addon;
    this.inheritedOptions = new InheritedOptions(sockets);
    this.peers = new PeerTable(sockets.sockaddr, this.addon.IPV6_SIZE);
    ({ sendFile: this.sendFile, openSplicer: this.openSplicer } = zeroCopyCalls(this.addon));
  }

  listen(address: Address, settings: ListenSettings): Result {
    const { sockets } = this;
    return this.openStream(
      address,
      settings,
      (fd) =>
        sockets.share(fd, address, { ...settings, reuseAddress: true }) ||
        sockets.bind(fd, address) ||
        this.addon.listen(fd, settings.backlog),
    );
  }

  accept(listener: Handle): Result {
    if (ACCEPT_DROPS_CLIENTS) {
      const spare = this.addon.duplicate(listener);
      if (spare < 0) return spare;
      this.addon.close(spare);
    }
    // All who share a listener share its blocking mode. systemd sets that when it starts one of them, and so does libuv
    // on macOS when it passes a descriptor to a child.
    if (ANY_LISTENER_MAY_BLOCK || this.inheritedListeners.has(listener)) this.addon.stopBlocking(listener);
    const fd = this.addon.accept(listener, this.sockets.sockaddr.bytes);
    if (fd < 0) return fd;
    this.peers.remember(fd);
    this.inheritedOptions.passOn(listener, fd);
    if (this.specialStream(listener)?.passed) this.acceptDescriptors(fd, true);
    return fd;
  }

  connect(address: Address, settings: StreamSettings, local?: InetAddress): Result {
    const { sockets } = this;
    const handle = this.openStream(
      address,
      settings,
      (fd) =>
        sockets.share(fd, address, UNSHARED) ||
        (local && sockets.bind(fd, local)) ||
        sockets.connect(fd, withoutWildcard(address, local)),
    );
    if (!('path' in address)) return handle;
    if (handle >= 0) this.connectedPaths.set(handle, address);
    return this.busyListeners?.interpret(address.path, handle) ?? handle;
  }

  connectResult(handle: Handle): Result {
    // A Unix socket connects within the call or not at all.
    if (this.connectedPaths.has(handle)) return 0;
    const { addon, sockets } = this;
    if (addon.addressOf(handle, true, sockets.sockaddr.bytes) >= 0) {
      this.peers.remember(handle);
      return 0;
    }
    const errno = sockets.getInteger(handle, addon.SOL_SOCKET, addon.SO_ERROR);
    return errno === 0 ? WOULD_BLOCK : -Math.abs(errno);
  }

  pair(): [Handle, Handle] | Failure {
    const ends = new Int32Array(2);
    return this.addon.socketPair(ends) || [ends[0] as Handle, ends[1] as Handle];
  }

  read(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const special = this.specialStream(handle);
    if (special?.passed) return special.passed.read(handle, bytes, start, length);
    if (!special || isSocket(special.kind)) return this.addon.receive(handle, bytes, start, length);
    const result = this.addon.read(handle, bytes, start, length);
    // A pseudo-terminal fails with EIO once its other side has closed.
    return result === IO_ERROR && special.kind === 'pipe' ? 0 : result;
  }

  write(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const special = this.specialStream(handle);
    // macOS has no flag that keeps one `send` from blocking, so a blocking socket is written as a pipe is.
    const result =
      special && (special.isBlocking || !isSocket(special.kind))
        ? this.addon.write(handle, bytes, start, length)
        : this.addon.send(handle, bytes, start, length);
    return portableSend(result);
  }

  shutdown(handle: Handle): Result {
    const result = this.addon.shutdown(handle);
    if (result === 0 && process.platform === 'linux') this.endsInCount.add(handle);
    // The BSDs say this of a Unix socket whose peer has closed, which has lost nothing.
    return result === NOT_CONNECTED && !this.peers.recall(handle) ? 0 : result;
  }

  unacknowledged(handle: Handle): Result {
    const count = this.addon.unacknowledged(handle);
    return count > 0 && this.endsInCount.has(handle) ? count - 1 : count;
  }

  /** The error of a connection that still stands may be a passing one, so it is asked for only once there is no peer. */
  takeFailure(handle: Handle): Failure | 0 {
    const result = this.connectResult(handle);
    return result === WOULD_BLOCK ? 0 : result;
  }

  resetOnClose(handle: Handle): void {
    this.addon.resetOnClose(handle);
  }

  close(handle: Handle): void {
    this.forget(handle);
    if (adoptedFromFs.delete(handle)) closeThroughFs(handle);
    else this.addon.close(handle);
  }

  localAddress(handle: Handle): Address | Failure {
    return this.sockets.addressOf(handle, 'local');
  }

  remoteAddress(handle: Handle): Address | Failure {
    const address = this.peers.recall(handle) ?? this.sockets.addressOf(handle, 'remote');
    if (typeof address !== 'number') return address;
    const local = this.localAddress(handle);
    const isUnix = typeof local !== 'number' && 'path' in local;
    // The Unix peer has closed. If it was the one that connected, it most likely had no name.
    return isUnix ? (this.connectedPaths.get(handle) ?? { path: '' }) : address;
  }

  configure(handle: Handle, settings: StreamSettings): Result {
    this.inheritedOptions.forget(handle);
    const result = this.applySettings(handle, settings);
    // The BSDs refuse options once a connection is over. A peer can bring that about at any moment, and Linux would have
    // accepted them, so it must not make the caller fail.
    const isOver =
      CONNECTION_IS_OVER.includes(result) && this.addon.addressOf(handle, true, this.sockets.sockaddr.bytes) < 0;
    return isOver ? 0 : result;
  }

  inspect(fd: number): DescriptorInfo | Failure {
    return inspect(this.sockets, fd);
  }

  adopt(fd: number): { handle: Handle; kind: StreamKind } | Failure {
    const kind = streamKindOf(this.sockets, fd);
    if (typeof kind === 'number') return kind;
    const handle = adoptedFromFs.has(fd) ? failureOf('EBUSY') : this.addon.adopt(fd);
    if (handle < 0) return handle;
    if (belongsToFs(fd, kind)) {
      this.addon.disown(fd);
      adoptedFromFs.add(fd);
    }
    if (!isSocket(kind)) this.specialStreams.set(handle, { kind });
    else if (isBlocking(this.sockets, fd)) this.specialStreams.set(handle, { kind, isBlocking: true });
    if (kind === 'tcp' && this.addon.addressOf(fd, true, this.sockets.sockaddr.bytes) >= 0) this.peers.remember(fd);
    return { handle, kind };
  }

  adoptListener(fd: number): Result {
    const handle = checkListener(this.sockets, fd) || this.addon.adopt(fd);
    if (handle >= 0) this.inheritedListeners.add(handle);
    return handle;
  }

  duplicate(handle: Handle): Result {
    const fd = this.addon.duplicate(handle);
    // It must outlive this thread.
    this.addon.disown(fd);
    return fd;
  }

  getOption(handle: Handle, level: number, name: number, value: Uint8Array): Result {
    return this.addon.getOption(handle, level, name, value);
  }

  setOption(handle: Handle, level: number, name: number, value: Uint8Array): Result {
    return this.addon.setOption(handle, level, name, value);
  }

  writeDescriptors(handle: Handle, bytes: Uint8Array, descriptors: readonly number[]): Result {
    return portableSend(this.addon.sendDescriptors(handle, bytes, 0, bytes.length, Int32Array.from(descriptors)));
  }

  takeDescriptors(handle: Handle): number[] | Failure {
    return this.specialStream(handle)?.passed?.take() ?? [];
  }

  peerCredentials(handle: Handle): PeerCredentials | Failure {
    const result = this.addon.peerCredentials(handle, this.values);
    if (result < 0) return result;
    const [uid = 0, gid = 0, pid = 0] = this.values;
    return pid > 0 ? { uid, gid, pid } : { uid, gid };
  }

  tcpInfo(handle: Handle): TcpInfo | Failure {
    const result = this.addon.tcpInfo(handle, this.values);
    if (result < 0) return result;
    const [rtt = 0, rttVariance = 0, retransmits = 0, congestionWindow = 0] = this.values;
    return { rtt, rttVariance, retransmits, congestionWindow };
  }

  /** Whether plain `recv` and `send` serve the stream, so that a batch or a ring may do its I/O in place of this class. */
  isPlainSocket(handle: Handle): boolean {
    return this.specialStream(handle) === undefined;
  }

  private applySettings(handle: Handle, settings: StreamSettings): Result {
    const { addon, sockets } = this;
    const { noDelay, keepAlive, acceptDescriptors } = settings;
    if (acceptDescriptors !== undefined) this.acceptDescriptors(handle, acceptDescriptors);
    const idleSeconds = Math.min(Math.ceil((keepAlive ?? 0) / 1000), LONGEST_KEEP_ALIVE_SECONDS);
    return (
      (noDelay !== undefined && sockets.setInteger(handle, addon.IPPROTO_TCP, addon.TCP_NODELAY, Number(noDelay))) ||
      (idleSeconds > 0 && this.setKeepAliveTimes(handle, idleSeconds)) ||
      (keepAlive !== undefined &&
        sockets.setInteger(handle, addon.SOL_SOCKET, addon.SO_KEEPALIVE, Number(keepAlive > 0))) ||
      sockets.setBufferSizes(handle, settings)
    );
  }

  private setKeepAliveTimes(handle: Handle, idleSeconds: number): Result {
    const { IPPROTO_TCP, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT } = this.addon;
    const set = (name: number, value: number) => this.sockets.setInteger(handle, IPPROTO_TCP, name, value);
    return set(TCP_KEEPIDLE, idleSeconds) || set(TCP_KEEPINTVL, PROBE_INTERVAL_SECONDS) || set(TCP_KEEPCNT, PROBES);
  }

  private openStream(address: Address, settings: StreamSettings, prepare: (fd: Handle) => Result): Result {
    return this.sockets.open(address, this.addon.SOCK_STREAM, (fd) => {
      const result = this.applySettings(fd, settings) || prepare(fd);
      if (result < 0) this.forget(fd);
      return result;
    });
  }

  private specialStream(handle: Handle): SpecialStream | undefined {
    return this.specialStreams.size === 0 ? undefined : this.specialStreams.get(handle);
  }

  private acceptDescriptors(handle: Handle, accepted: boolean): void {
    const special: SpecialStream = this.specialStream(handle) ?? { kind: 'path' };
    if (accepted) {
      special.passed ??= new PassedDescriptors(this.addon);
      this.specialStreams.set(handle, special);
    } else {
      special.passed?.close();
      special.passed = undefined;
    }
  }

  private forget(handle: Handle): void {
    this.specialStream(handle)?.passed?.close();
    this.specialStreams.delete(handle);
    this.peers.forget(handle);
    this.inheritedListeners.delete(handle);
    this.connectedPaths.delete(handle);
    this.endsInCount.delete(handle);
    this.inheritedOptions.forget(handle);
  }
}
