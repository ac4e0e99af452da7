import { type Loop, unsupportedError } from '@anyloop/core';
import { openChosen } from './choice.js';
import { type Config, checkConfig, type StallOptions } from './config.js';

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
  DecodingFraming,
  File,
  FileStat,
  FramedOptions,
  FrameLimit,
  Framing,
  HandedOverSocket,
  Hold,
  InetAddress,
  InheritOptions,
  LengthPrefix,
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
export { delimited, lengthPrefixed, lines } from '@anyloop/core';
export type { ClientTlsOptions, SecureSocket, ServerTlsOptions, TlsDetails } from '@anyloop/tls';
export type { BackendName } from './backends.js';
export { type BackendProbe, probeBackends } from './choice.js';
export type { Config, Stall, StallOptions } from './config.js';
export { startTls } from './start-tls.js';

function startStallReports(options: StallOptions): () => void {
  try {
    return (require('./stall/index.js') as typeof import('./stall/index.js')).reportStalls(options);
  } catch (error) {
    throw unsupportedError('stall', `stall reports need node:inspector's profiler (${(error as Error).message})`);
  }
}

/** Makes a loop of its own for the caller, who closes it. */
export function createLoop(config: Config = {}): Loop {
  checkConfig(config);
  const onClose = config.stall && startStallReports(config.stall);
  try {
    return openChosen(config, { onClose });
  } catch (error) {
    onClose?.();
    throw error;
  }
}

/** Inside `sim.run`, the simulator keeps a function here that gives the host's loop. */
const SIMULATED_LOOP = Symbol.for('anyloop.simulatedLoop');

let shared: Loop | undefined;

/** This thread's loop for libraries to share. It uses the `auto` backend, and cannot be closed. */
export function defaultLoop(): Loop {
  const simulated = (globalThis as { [SIMULATED_LOOP]?: () => Loop | undefined })[SIMULATED_LOOP]?.();
  if (simulated) return simulated;
  shared ??= openChosen({}, { shared: true });
  return shared;
}
