import {
  type Address,
  type Awaitable,
  type DescriptorInfo,
  type Failure,
  failureOf,
  type Handle,
  type InetAddress,
  type ListenSettings,
  type Result,
  type StreamKind,
  type StreamSettings,
  type System,
} from '@anyloop/core';
import { addon } from './addon.js';
import { adopt, inspect } from './descriptors.js';
import { portable } from './errors.js';
import { AdoptedFile } from './files/adopted-file.js';
import { connectPipe, openPipePair } from './pipes/connect.js';
import { PipeListener } from './pipes/pipe-listener.js';
import type { CompletionPort } from './port/completion-port.js';
import type { Endpoint } from './port/endpoint.js';
import type { Listener } from './port/listener.js';
import type { Stream } from './port/stream.js';
import { configureTcp } from './sockets/setup.js';
import { TcpListener } from './sockets/tcp-listener.js';
import { TcpStream } from './sockets/tcp-stream.js';

/** Finds the endpoint behind a handle, and leaves the call to it. */
export class IocpSystem implements System {
  constructor(private readonly port: CompletionPort) {}

  listen(address: Address, settings: ListenSettings): Result {
    return this.register(
      'path' in address
        ? PipeListener.open(this.port, address.path, settings.backlog)
        : TcpListener.open(this.port, address, settings),
    );
  }

  accept(listener: Handle): Result {
    return this.register((this.endpoint(listener) as Listener).accept());
  }

  connect(address: Address, settings: StreamSettings, local?: InetAddress): Result {
    return this.register(
      'path' in address ? connectPipe(this.port, address.path) : TcpStream.connect(this.port, address, settings, local),
    );
  }

  connectResult(handle: Handle): Result {
    return this.stream(handle).connectResult?.() ?? 0;
  }

  pair(): [Handle, Handle] | Failure {
    const ends = openPipePair(this.port);
    return typeof ends === 'number' ? ends : [this.register(ends[0]), this.register(ends[1])];
  }

  read(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    return this.stream(handle).read(bytes, start, length);
  }

  write(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    return this.stream(handle).write(bytes, start, length);
  }

  shutdown(handle: Handle): Result {
    return this.ifTcp(handle) || portable(addon.shutdown(handle));
  }

  /** Windows tells what is on the wire, but not what still waits in the socket's own buffer. */
  unacknowledged(): Result {
    return failureOf('ENOTSUP');
  }

  resetOnClose(handle: Handle): void {
    this.stream(handle).resetOnClose?.();
  }

  close(handle: Handle): Awaitable<void> {
    return this.endpoint(handle).close();
  }

  localAddress(handle: Handle): Address | Failure {
    return this.endpoint(handle).localAddress();
  }

  remoteAddress(handle: Handle): Address | Failure {
    return this.stream(handle).remoteAddress();
  }

  /** A pipe has none of the options, and its buffers are fixed when it is made. */
  configure(handle: Handle, settings: StreamSettings): Result {
    return this.endpoint(handle) instanceof TcpStream ? configureTcp(handle, settings) : 0;
  }

  inspect(fd: number): DescriptorInfo | Failure {
    return inspect(fd);
  }

  adopt(fd: number): { handle: Handle; kind: StreamKind } | Failure {
    const stream = adopt(this.port, fd);
    if (typeof stream === 'number') return stream;
    const kind = stream instanceof TcpStream ? 'tcp' : stream instanceof AdoptedFile ? 'file' : 'pipe';
    return { handle: this.register(stream), kind };
  }

  /** A pipe is bound to this loop's port for good, and has no readiness by which another loop could drive it. */
  duplicate(handle: Handle): Result {
    return this.ifTcp(handle) || portable(addon.duplicateSocket(handle));
  }

  getOption(handle: Handle, level: number, name: number, value: Uint8Array): Result {
    return this.ifTcp(handle) || portable(addon.getOption(handle, level, name, value));
  }

  setOption(handle: Handle, level: number, name: number, value: Uint8Array): Result {
    return this.ifTcp(handle) || portable(addon.setOption(handle, level, name, value));
  }

  stream(handle: Handle): Stream {
    return this.endpoint(handle) as Stream;
  }

  private endpoint(handle: Handle): Endpoint {
    return this.port.endpoints.get(handle) as Endpoint;
  }

  private ifTcp(handle: Handle): Result {
    return this.endpoint(handle) instanceof TcpStream ? 0 : failureOf('ENOTSUP');
  }

  private register(opened: Endpoint | Failure): Result {
    if (typeof opened === 'number') return opened;
    this.port.endpoints.set(opened.handle, opened);
    return opened.handle;
  }
}
