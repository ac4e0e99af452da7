import type { Loop } from '@anyloop/core';
import { openChosen } from './choice.js';
import { type Config, checkConfig } from './config.js';

export type {
  Address,
  Backend,
  BackendUnavailableError,
  BindOptions,
  Capabilities,
  CodedError,
  ConnectionHandler,
  ConnectOptions,
  DatagramOptions,
  DatagramRead,
  DatagramReceiveOptions,
  DatagramSocket,
  File,
  FileStat,
  HandedOverSocket,
  Hold,
  InetAddress,
  Listener,
  ListenOptions,
  Loop,
  Metrics,
  Options,
  PathAddress,
  PeerCredentials,
  Resource,
  ResourceKind,
  Sender,
  SendFileOptions,
  ServeOptions,
  Socket,
  SocketOptions,
  TcpInfo,
  Timer,
  Trigger,
  WatchEvent,
  Watcher,
  WatchInterest,
  WatchOptions,
  WriteData,
} from '@anyloop/core';
export type { BackendName } from './backends.js';
export { type BackendProbe, probeBackends } from './choice.js';
export type { Config } from './config.js';

/** Makes a loop of its own for the caller, who closes it. */
export function createLoop(config?: Config): Loop {
  return openChosen(checkConfig(config), {});
}

let shared: Loop | undefined;

/** This thread's loop for libraries to share. It uses the `auto` backend, and cannot be closed. */
export function defaultLoop(): Loop {
  shared ??= openChosen({}, { shared: true });
  return shared;
}
