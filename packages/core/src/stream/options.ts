import type { SocketOptions } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { unsupportedError } from '../errors.js';
import type { StreamKind, StreamSettings } from '../seam/system.js';
import { checkDuration, checkFlag, checkInteger, checkLimit, checkObject, LARGEST_INT } from '../validate.js';

const DEFAULT_KEEP_ALIVE = 60_000;

export const SOCKET_OPTION_KEYS: readonly (keyof SocketOptions)[] = [
  'noDelay',
  'keepAlive',
  'idleTimeout',
  'readTimeout',
  'maxQueuedBytes',
  'sendBufferSize',
  'receiveBufferSize',
  'acceptDescriptors',
];

/** The socket options that the loop keeps itself. */
export type Limits = Pick<SocketOptions, 'idleTimeout' | 'readTimeout' | 'maxQueuedBytes'>;

/** Checks socket options, and sorts them into the system's and the loop's. Those of TCP are dropped for other kinds. */
export function splitOptions(
  engine: Engine,
  kind: StreamKind,
  options: SocketOptions,
  syscall: string,
): [StreamSettings, Limits] {
  checkObject('options', options);
  const { noDelay, keepAlive, acceptDescriptors, idleTimeout, readTimeout, maxQueuedBytes } = options;
  const settings: StreamSettings = {};
  checkFlag('noDelay', noDelay);
  checkFlag('acceptDescriptors', acceptDescriptors);
  if (keepAlive !== undefined && typeof keepAlive !== 'boolean') checkInteger('keepAlive', keepAlive, 0, LARGEST_INT);
  if (idleTimeout !== undefined) checkDuration('idleTimeout', idleTimeout);
  if (readTimeout !== undefined) checkDuration('readTimeout', readTimeout);
  if (maxQueuedBytes !== undefined) checkLimit('maxQueuedBytes', maxQueuedBytes);

  if (kind === 'tcp') {
    if (noDelay !== undefined) settings.noDelay = noDelay;
    if (keepAlive !== undefined) settings.keepAlive = keepAlive === true ? DEFAULT_KEEP_ALIVE : Number(keepAlive);
  }
  for (const name of ['sendBufferSize', 'receiveBufferSize'] as const) {
    const size = options[name];
    if (size === undefined) continue;
    checkInteger(name, size, 1, LARGEST_INT);
    engine.require('bufferSizes', syscall);
    if (kind === 'pipe' || kind === 'file') throw unsupportedError(syscall, `only a socket has a ${name}`);
    settings[name] = size;
  }
  if (acceptDescriptors) {
    engine.require('descriptorPassing', syscall);
    if (kind !== 'path') throw unsupportedError(syscall, 'only a Unix socket carries descriptors');
  }
  if (acceptDescriptors !== undefined && kind === 'path') settings.acceptDescriptors = acceptDescriptors;
  return [settings, { idleTimeout, readTimeout, maxQueuedBytes }];
}

/** The same for a socket that is about to be made, with the defaults. */
export function splitInitialOptions(
  engine: Engine,
  kind: StreamKind,
  options: SocketOptions,
  syscall: string,
): [StreamSettings, Limits] {
  const split = splitOptions(engine, kind, options, syscall);
  if (kind === 'tcp') split[0].noDelay ??= true;
  return split;
}
