import {
  type Address,
  type Awaitable,
  type Failure,
  failureOf,
  type Handle,
  type InetAddress,
  type ListenSettings,
  type Result,
  type StreamSettings,
  type System,
  type TcpInfo,
  WOULD_BLOCK,
} from '@anyloop/core';
import { connect } from '../net/connect.js';
import { Listener } from '../net/listener.js';
import { Lane } from '../net/route.js';
import { Stream } from '../net/stream.js';
import type { Process } from './process.js';

const EBADF = failureOf('EBADF');

/** A process's calls on streams and listeners: handles, injected errors and the timeline, around the kernel's work. */
export class SimSystem implements System {
  readonly #process: Process;

  constructor(process: Process) {
    this.#process = process;
  }

  listen(address: Address, settings: ListenSettings): Awaitable<Result> {
    const { machine } = this.#process;
    const listener = new Listener(machine, settings);
    return this.#process.open('listen', listener, machine.network.nameOf(address), () => listener.listen(address));
  }

  accept(handle: Handle): Result {
    const process = this.#process;
    const listener = process.sockets.get(handle);
    if (!(listener instanceof Listener)) return EBADF;
    const stream = process.obstacle('accept') || listener.accept();
    if (typeof stream === 'number') return process.traced('accept', listener, stream);
    return process.traced('accept', stream, process.sockets.add(stream));
  }

  connect(address: Address, settings: StreamSettings, local?: InetAddress): Result {
    const process = this.#process;
    const { machine } = process;
    if (!process.isAlive) return process.sockets.add(this.#unconnected());
    const stream = process.obstacle('connect') || connect(machine, address, settings, local);
    if (typeof stream === 'number') return process.traced('connect', machine.network.nameOf(address), stream);
    return process.traced('connect', stream, process.sockets.add(stream));
  }

  connectResult(handle: Handle): Result {
    const stream = this.#stream(handle);
    if (!stream) return EBADF;
    const result = this.#process.isAlive ? stream.connectResult() : WOULD_BLOCK;
    return this.#process.traced(result < 0 ? 'connect' : 'connected', stream, result);
  }

  pair(): [Handle, Handle] {
    const [one, other] = [this.#unconnected(), this.#unconnected()];
    one.establish(other);
    other.establish(one);
    return [this.#process.sockets.add(one), this.#process.sockets.add(other)];
  }

  read(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const stream = this.#stream(handle);
    if (!stream) return EBADF;
    const result = this.#process.obstacle('recv') || stream.read(bytes, start, length);
    if (result === 0) return this.#process.traced('read end', stream, result);
    return this.#transferred('read', stream, result, bytes, start);
  }

  write(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const stream = this.#stream(handle);
    if (!stream) return EBADF;
    const result = this.#process.obstacle('send') || stream.write(bytes, start, length);
    return this.#transferred('write', stream, result, bytes, start);
  }

  shutdown(handle: Handle): Result {
    const stream = this.#stream(handle);
    if (!stream) return EBADF;
    const process = this.#process;
    return process.isAlive ? process.traced('shutdown', stream, process.obstacle('shutdown') || stream.shutdown()) : 0;
  }

  unacknowledged(handle: Handle): Result {
    return this.#stream(handle)?.unacknowledged ?? EBADF;
  }

  takeFailure(handle: Handle): Failure | undefined {
    return this.#stream(handle)?.takeFailure();
  }

  resetOnClose(handle: Handle): void {
    const stream = this.#stream(handle);
    if (stream) stream.abortive = true;
  }

  close(handle: Handle): void {
    const socket = this.#process.sockets.remove(handle);
    if (!socket || !this.#process.isAlive) return;
    this.#process.traced(socket instanceof Stream && socket.abortive ? 'reset' : 'close', socket, 0);
    socket.close();
  }

  localAddress(handle: Handle): Address | Failure {
    const socket = this.#process.sockets.get(handle);
    return socket ? { ...socket.local } : EBADF;
  }

  remoteAddress(handle: Handle): Address | Failure {
    const stream = this.#stream(handle);
    return stream ? { ...stream.remote } : EBADF;
  }

  configure(handle: Handle, settings: StreamSettings): Result {
    const stream = this.#stream(handle);
    stream?.configure(settings);
    return stream ? 0 : EBADF;
  }

  tcpInfo(handle: Handle): TcpInfo | Failure {
    const stream = this.#stream(handle);
    if (!stream?.lane.route) return failureOf('ENOTSUP');
    const { min, max } = stream.lane.route.latency;
    // Twice the mean of a one-way trip, and the mean deviation of the sum of two. Nothing is ever sent again.
    return { rtt: min + max, rttVariance: (max - min) / 3, retransmits: 0, congestionWindow: stream.sendBufferSize };
  }

  #stream(handle: Handle): Stream | undefined {
    const socket = this.#process.sockets.get(handle);
    return socket instanceof Stream ? socket : undefined;
  }

  #unconnected(): Stream {
    return new Stream(this.#process.machine, new Lane(), {});
  }

  #transferred(event: string, stream: Stream, result: Result, bytes: Uint8Array, start: number): Result {
    if (result !== WOULD_BLOCK) this.#process.machine.record(event, stream, result, bytes, start);
    return result;
  }
}
