import type { Handle } from '@anyloop/core';
import { requireAddon } from '@anyloop/native';

/** A count, a handle or 0 on success; otherwise the negated Win32 error, which `portable` translates. */
export type Win32Result = number;

type Constant =
  | 'PENDING'
  | 'BATCH_SIZE'
  | 'COMPLETION_WORDS'
  | 'PIPE_BUFFER'
  | `HANDLE_${'SYNCHRONOUS_PIPE' | 'OVERLAPPED_PIPE'}`
  | `AF_${'INET' | 'INET6'}`
  | `${'PORT' | 'IPV4' | 'IPV6' | 'SCOPE'}_OFFSET`
  | `${'IPV4' | 'IPV6'}_SIZE`
  | `SOCK_${'STREAM' | 'DGRAM'}`
  | 'SOL_SOCKET'
  | `SO_${'BROADCAST' | 'EXCLUSIVEADDRUSE' | 'KEEPALIVE' | 'LINGER'}`
  | `SO_${'RCVBUF' | 'REUSEADDR' | 'SNDBUF' | 'TYPE'}`
  | `IPPROTO_${'TCP' | 'IP' | 'IPV6'}`
  | 'TCP_NODELAY'
  | `${'IP' | 'IPV6'}_${'ADD_MEMBERSHIP' | 'DROP_MEMBERSHIP' | 'MULTICAST_IF' | 'MULTICAST_LOOP'}`
  | `IP_${'TTL' | 'MULTICAST_TTL'}`
  | `IPV6_${'UNICAST_HOPS' | 'MULTICAST_HOPS' | 'V6ONLY'}`
  | `AFD_POLL_${'RECEIVE' | 'SEND' | 'DISCONNECT' | 'ABORT' | 'LOCAL_CLOSE' | 'ACCEPT' | 'CONNECT_FAIL'}`;

type Slice = [bytes: Uint8Array, start: number, length: number];

/** Gives the operation's result if that is known at once, and otherwise `PENDING`. */
type Start<Rest extends unknown[] = []> = (portId: number, id: number, handle: Handle, ...rest: Rest) => Win32Result;

/** The functions and constants of native/, in the order of exports.h. */
export interface Addon extends Readonly<Record<Constant, number>> {
  openPort(onWake: () => void): Win32Result;
  closePort(portId: number): void;
  arm(portId: number): void;
  wake(portId: number): void;
  dequeue(portId: number, milliseconds: number): void;
  collect(portId: number, completions: Int32Array): number;
  takeOutput(portId: number, id: number, output: Uint8Array): Win32Result;
  cancel(portId: number, id: number): void;
  release(portId: number, handle: Handle): void;

  parseIp(text: string, ...address: Slice): Win32Result;
  formatIpv6(...address: Slice): string;

  socket(portId: number, family: number, type: number): Win32Result;
  adoptSocket(portId: number, socket: Handle): Win32Result;
  duplicateSocket(socket: Handle): Win32Result;
  bind(socket: Handle, ...address: Slice): Win32Result;
  connect(socket: Handle, ...address: Slice): Win32Result;
  listen(socket: Handle, backlog: number): Win32Result;
  shutdown(socket: Handle): Win32Result;
  receive(socket: Handle, ...bytes: Slice): Win32Result;
  send(socket: Handle, ...bytes: Slice): Win32Result;
  receiveFrom(socket: Handle, bytes: Uint8Array, sender: Uint8Array): Win32Result;
  sendTo(socket: Handle, bytes: Uint8Array, ...to: Slice): Win32Result;
  addressOf(socket: Handle, peer: boolean, address: Uint8Array): Win32Result;
  getOption(socket: Handle, level: number, name: number, value: Uint8Array): Win32Result;
  setOption(socket: Handle, level: number, name: number, value: Uint8Array): Win32Result;
  setNonBlocking(socket: Handle): Win32Result;
  setKeepAlive(socket: Handle, silence: number, interval: number): Win32Result;
  reportRefusals(socket: Handle, on: boolean): void;
  sendOneSyn(socket: Handle): void;
  wasReset(socket: Handle): 0 | 1;
  /**
   * Writes three numbers: how many of the stream's bytes have been transmitted, modulo 2^32; how many of those the
   * peer has not acknowledged; and 1 if the peer's window has room for a segment.
   */
  sendProgress(socket: Handle, progress: Int32Array): Win32Result;

  startAccept: Start<[socket: Handle]>;
  startConnect: Start<Slice>;
  startEmptyReceive: Start;
  startSend: Start<Slice>;

  openPollDevice(portId: number): Win32Result;
  startPoll: Start<[socket: Handle, events: number]>;

  createPipeInstance(portId: number, name: Uint8Array, first: boolean, only: boolean): Win32Result;
  openPipe(portId: number, name: Uint8Array): Win32Result;
  readPipe(portId: number, pipe: Handle, ...bytes: Slice): Win32Result;
  startPipeAccept: Start;
  startEmptyRead: Start;
  startWrite: Start<Slice>;

  duplicateDescriptor(portId: number, fd: number): Win32Result;
  typeOfHandle(portId: number, handle: Handle): Win32Result;
  startReopen: Start;
  startFileRead: Start<[length: number, position: number]>;
}

/** Set by `prepareAddon`, which comes before all else that a driver does. */
export let addon: Addon;

/** Loads the addon, or says why the backend is unavailable. */
export function prepareAddon(): void {
  addon = requireAddon('iocp', __dirname, 'iocp');
}
