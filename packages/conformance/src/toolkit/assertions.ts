import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { type CodedError, errorCode } from '@anyloop/core';

function expectCode(error: unknown, codes: string[]): CodedError {
  if (error instanceof Error && codes.includes(errorCode(error) ?? '')) return error as CodedError;
  throw new Error(`Expected ${codes.join(' or ')}, but got ${errorCode(error) ?? error}`, { cause: error });
}

/** Asserts that `promise` rejects with one of the codes, and gives the error. */
export async function rejectsWith(promise: Promise<unknown>, ...codes: string[]): Promise<CodedError> {
  let value: unknown;
  try {
    value = await promise;
  } catch (error) {
    return expectCode(error, codes);
  }
  assert.fail(`Expected ${codes.join(' or ')}, but it resolved with ${inspect(value, { depth: 0 })}`);
}

/** Asserts that `action` throws one of the codes at once, and gives the error. */
export function throwsWith(action: () => unknown, ...codes: string[]): CodedError {
  let value: unknown;
  try {
    value = action();
  } catch (error) {
    return expectCode(error, codes);
  }
  assert.fail(`Expected ${codes.join(' or ')}, but it returned ${inspect(value, { depth: 0 })}`);
}

/** The codes of a wrong argument. */
export const BAD_ARGUMENT = ['ERR_INVALID_ARG_TYPE', 'ERR_INVALID_ARG_VALUE', 'ERR_OUT_OF_RANGE'];

/** A promise whose state can be looked at, and whose rejection counts as handled. */
export interface Tracked<T> {
  readonly promise: Promise<T>;
  readonly settled: boolean;
}

/** Starts to follow a promise, to await it later or to assert that it is still pending. */
export function track<T>(promise: Promise<T>): Tracked<T> {
  const tracked = { promise, settled: false };
  const settle = () => {
    tracked.settled = true;
  };
  promise.then(settle, settle);
  return tracked;
}

/** A promise, and the function that resolves it. */
export function latch<T = void>(): { promise: Promise<T>; open: (value: T) => void } {
  let open: (value: T) => void = () => {};
  const promise = new Promise<T>((resolve) => {
    open = resolve;
  });
  return { promise, open };
}

/** Asserts that `action` is refused for a wrong argument, by throwing or by rejecting, and gives the error. */
export function refusesArgument(action: () => unknown): Promise<CodedError> {
  return failsWith(action, ...BAD_ARGUMENT);
}

/** Asserts that `action` throws or rejects with one of the codes, and gives the error. */
export function failsWith(action: () => unknown, ...codes: string[]): Promise<CodedError> {
  return rejectsWith((async () => action())(), ...codes);
}

/** The value of an operation that may have been interrupted with one of the codes, and then `undefined`. */
export async function unlessInterrupted<T>(promise: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  try {
    return await promise;
  } catch (error) {
    expectCode(error, codes);
    return undefined;
  }
}

/** What writing to a peer that has gone may fail with: it depends on whether its reset has been seen yet. */
export const PEER_GONE = ['EPIPE', 'ECONNRESET'];
