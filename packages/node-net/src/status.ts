// Handles answer Node in libuv's terms: an error number, and an object to fill in.
import type { AddressInfo } from 'node:net';
import { type Address, type CodedError, codeOf, failureOf, type InetAddress } from '@anyloop/core';
import type { Status } from './internals.js';

export function statusOf(error: unknown): Status {
  return error ? ((error as CodedError).errno ?? failureOf('EINVAL')) : 0;
}

/** The error as node:net words it, such as `read ECONNRESET`. Programs match on that text. */
export function asNodeError(error: Error, syscall = (error as CodedError).syscall): Error {
  const { errno } = error as CodedError;
  if (errno === undefined) return error;
  const code = codeOf(errno);
  return Object.assign(new Error(`${syscall} ${code}`), { errno, code, syscall });
}

/** An address as node:net gives it. */
export function toAddressInfo({ host, port }: InetAddress): AddressInfo {
  return { address: host, family: host.includes(':') ? 'IPv6' : 'IPv4', port };
}

export function describe(address: Address | undefined, out: object): Status {
  if (!address) return failureOf('ENOTCONN');
  if ('host' in address) Object.assign(out, toAddressInfo(address));
  return 0;
}
