import type { Address, Channel, ChannelEvents, Failure, Result } from '@anyloop/core';
import type { Endpoint } from './endpoint.js';

/** The address of an end that has no name. */
export const UNNAMED: Address = Object.freeze({ path: '' });

/** A TCP connection, a pipe or an adopted file. Its methods are those of `System` and `Proactor`, without the handle. */
export interface Stream extends Endpoint {
  read(bytes: Uint8Array, start: number, length: number): Result;
  write(bytes: Uint8Array, start: number, length: number): Result;
  remoteAddress(): Address | Failure;
  connectResult?(): Result;
  resetOnClose?(): void;
  openChannel?(events: ChannelEvents): Channel | undefined;
}
