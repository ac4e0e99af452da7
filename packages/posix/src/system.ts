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
import { belongsToFs, closeThroughFs, inspect, isBlocking, isConnection, streamKindOf } from './descriptors.js';
import { PassedDescriptors } from './passed-descriptors.js';
import { PeerTable } from './peers.js';
import type { Sockets } from './sockets.js';
import { zeroCopyCalls } from './zero-copy.js';

const IO_ERROR = failureOf('EIO');
const NOT_CONNECTED = failureOf('ENOTCONN');
/** How the BSDs speak of a socket that is being torn down, one whose peer has gone, and a passing lack of memory. */
const SEND_FAILURES = new Map([
  [failureOf('EPROTOTYPE'), failureOf('ECONNRESET')],
  [NOT_CONNECTED, failureOf('EPIPE')],
  [failureOf('ENOBUFS'), WOULD_BLOCK],
]);
const LONGEST_KEEP_ALIVE_SECONDS = 32_767;

export function portableSend(result: Result): Result {
  return result >= 0 ? result : (SEND_FAILURES.get(result) ?? result);
}

/** This thread's adopted descriptors that node:fs must close. */
const adoptedFromFs = new Set<Handle>();

/** A stream that plain `recv` and `send` would not serve. */
interface Oddity {
  /** It is no socket, or other processes expect it to stay blocking. */
  shared: boolean;
  mayBeTerminal?: boolean;
  passed?: PassedDescriptors;
}

/** Streams and listeners on any Unix. A handle is the descriptor. */
export class PosixSystem implements System {
  readonly sendFile: System['sendFile'];
  readonly openSplicer: System['openSplicer'];
  private readonly addon: PosixAddon;
  private readonly peers: PeerTable;
  private readonly oddities = new Map<Handle, Oddity>();
  private readonly values = new Float64Array(4);

  constructor(private readonly sockets: Sockets) {
    this.addon = sockets.addon;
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
    const fd = this.addon.accept(listener, this.sockets.sockaddr.bytes);
    if (fd < 0) return fd;
    this.peers.remember(fd);
    if (this.oddityOf(listener)?.passed) this.acceptDescriptors(fd, true);
    return fd;
  }

  connect(address: Address, settings: StreamSettings, local?: InetAddress): Result {
    const { sockets } = this;
    return this.openStream(
      address,
      settings,
      (fd) => (local && sockets.bind(fd, local)) || sockets.connect(fd, address),
    );
  }

  connectResult(handle: Handle): Result {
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
    const oddity = this.oddityOf(handle);
    if (!oddity) return this.addon.receive(handle, bytes, start, length);
    if (oddity.passed) return oddity.passed.read(handle, bytes, start, length);
    const result = this.addon.read(handle, bytes, start, length);
    // That is how a pseudo-terminal says that its other side has closed.
    return result === IO_ERROR && oddity.mayBeTerminal ? 0 : result;
  }

  write(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const result = this.oddityOf(handle)?.shared
      ? this.addon.write(handle, bytes, start, length)
      : this.addon.send(handle, bytes, start, length);
    return portableSend(result);
  }

  shutdown(handle: Handle): Result {
    const result = this.addon.shutdown(handle);
    // The BSDs say this of a Unix socket whose peer has closed, which has lost nothing.
    return result === NOT_CONNECTED && !this.peers.recall(handle) ? 0 : result;
  }

  unacknowledged(handle: Handle): Result {
    return this.addon.unacknowledged(handle);
  }

  resetOnClose(handle: Handle): void {
    this.addon.resetOnClose(handle);
  }

  close(handle: Handle): void {
    this.forget(handle);
    if (adoptedFromFs.delete(handle)) closeThroughFs(handle);
    else this.sockets.close(handle);
  }

  localAddress(handle: Handle): Address | Failure {
    return this.sockets.addressOf(handle, 'local');
  }

  remoteAddress(handle: Handle): Address | Failure {
    return this.peers.recall(handle) ?? this.sockets.addressOf(handle, 'remote');
  }

  configure(handle: Handle, settings: StreamSettings): Result {
    const { addon, sockets } = this;
    const { noDelay, keepAlive, acceptDescriptors } = settings;
    if (acceptDescriptors !== undefined) this.acceptDescriptors(handle, acceptDescriptors);
    const idleSeconds = Math.min(Math.ceil((keepAlive ?? 0) / 1000), LONGEST_KEEP_ALIVE_SECONDS);
    return (
      (noDelay !== undefined && sockets.setInteger(handle, addon.IPPROTO_TCP, addon.TCP_NODELAY, Number(noDelay))) ||
      (idleSeconds > 0 && sockets.setInteger(handle, addon.IPPROTO_TCP, addon.TCP_KEEPIDLE, idleSeconds)) ||
      (keepAlive !== undefined &&
        sockets.setInteger(handle, addon.SOL_SOCKET, addon.SO_KEEPALIVE, Number(keepAlive > 0))) ||
      sockets.setBufferSizes(handle, settings)
    );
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
    if (kind === 'pipe' || kind === 'file' || isBlocking(this.sockets, fd)) {
      this.oddities.set(handle, { shared: true, mayBeTerminal: kind === 'pipe' });
    }
    if (kind === 'tcp' && this.addon.addressOf(fd, true, this.sockets.sockaddr.bytes) >= 0) this.peers.remember(fd);
    return { handle, kind };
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
    return this.oddityOf(handle)?.passed?.take() ?? [];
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

  /** Whether the stream's bytes can be received by other means than `read`. */
  isPlainSocket(handle: Handle): boolean {
    return this.oddityOf(handle) === undefined;
  }

  isConnection(handle: Handle): boolean {
    return isConnection(this.sockets, handle);
  }

  private openStream(address: Address, settings: StreamSettings, prepare: (fd: Handle) => Result): Result {
    return this.sockets.open(address, this.addon.SOCK_STREAM, (fd) => {
      const result = this.configure(fd, settings) || prepare(fd);
      if (result < 0) this.forget(fd);
      return result;
    });
  }

  private oddityOf(handle: Handle): Oddity | undefined {
    return this.oddities.size === 0 ? undefined : this.oddities.get(handle);
  }

  private acceptDescriptors(handle: Handle, accepted: boolean): void {
    const { shared = false, passed } = this.oddityOf(handle) ?? {};
    if (accepted) {
      this.oddities.set(handle, { shared, passed: passed ?? new PassedDescriptors(this.addon) });
    } else if (passed) {
      passed.close();
      this.oddities.set(handle, { shared });
    }
  }

  private forget(handle: Handle): void {
    this.oddityOf(handle)?.passed?.close();
    this.oddities.delete(handle);
    this.peers.forget(handle);
  }
}
