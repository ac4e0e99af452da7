import {
  type Address,
  type Awaitable,
  type BindSettings,
  type DatagramOptions,
  type DatagramSink,
  type DatagramSystem,
  failureOf,
  type Handle,
  type OutgoingDatagram,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { DatagramSocket } from '../net/datagram.js';
import type { Process } from './process.js';

const EBADF = failureOf('EBADF');

/** A process's calls on datagram sockets. Batches are cut short at random, as streams' transfers are. */
export class SimDatagrams implements DatagramSystem {
  readonly #process: Process;

  constructor(process: Process) {
    this.#process = process;
  }

  bind(address: Address, settings: BindSettings): Awaitable<Result> {
    const { machine } = this.#process;
    const socket = new DatagramSocket(machine);
    return this.#process.open('bind', socket, machine.network.nameOf(address), () => socket.bind(address, settings));
  }

  connect(handle: Handle, remote: Address): Result {
    return this.#socket(handle)?.connect(remote) ?? EBADF;
  }

  configure(handle: Handle, options: DatagramOptions): Result {
    const socket = this.#socket(handle);
    if (!socket) return EBADF;
    Object.assign(
      socket.options,
      Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
    );
    return 0;
  }

  setMembership(handle: Handle, member: boolean, group: string): Result {
    return this.#socket(handle)?.setMembership(member, group) ?? EBADF;
  }

  receive(handle: Handle, limit: number, sink: DatagramSink): Result {
    const socket = this.#socket(handle);
    if (!socket) return EBADF;
    const failure = this.#process.obstacle('recv') || socket.takeError();
    if (failure) return this.#process.traced('receive', socket, failure);
    const count = this.#process.machine.world.portion(Math.min(limit, socket.waiting));
    for (let index = 0; index < count; index++) {
      const { bytes, from, asked } = socket.receive();
      this.#record('receive', socket, '←', from, bytes);
      sink(bytes, 0, bytes.length, from, asked);
    }
    return count || WOULD_BLOCK;
  }

  send(handle: Handle, datagrams: readonly OutgoingDatagram[], first: number): Result {
    const socket = this.#socket(handle);
    if (!socket) return EBADF;
    const failure = this.#process.obstacle('send') || socket.takeError();
    if (failure) return this.#process.traced('send', socket, failure);
    const count = this.#process.machine.world.portion(datagrams.length - first);
    for (let sent = 0; sent < count; sent++) {
      const { bytes, to = socket.remote, source } = datagrams[first + sent] as OutgoingDatagram;
      const refusal = to ? socket.send(bytes, to, source as string | undefined) : failureOf('EDESTADDRREQ');
      if (refusal || !to) return sent || this.#process.traced('send', socket, refusal);
      this.#record('send', socket, '→', { ...to }, bytes);
    }
    return count;
  }

  #socket(handle: Handle): DatagramSocket | undefined {
    const socket = this.#process.sockets.get(handle);
    return socket instanceof DatagramSocket ? socket : undefined;
  }

  #record(event: string, socket: DatagramSocket, arrow: string, peer: Address, bytes: Uint8Array): void {
    const { machine } = this.#process;
    const subject = { toString: () => `${socket} ${arrow} ${machine.network.nameOf(peer)}` };
    machine.record(event, subject, bytes.length, bytes);
  }
}
