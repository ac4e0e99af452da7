import type { Backend, CodedError } from '@anyloop/core';
import { BACKEND_NAMES, type BackendName } from './backends.js';

/** A stretch of time in which the thread did not get back to its event loop. */
export interface Stall {
  /** In milliseconds. */
  duration: number;
  /** Where most of that time went, as the lines of an error's stack, innermost first. */
  stack: string;
}

/** When a stall is reported, and to whom. */
export interface StallOptions {
  /** The shortest stall to report, in milliseconds: 20 or more, and 100 by default. */
  threshold?: number | undefined;
  /** Called on the same thread, once the stall is over. What it throws is printed. */
  onStall: (stall: Stall) => unknown;
}

/** What `createLoop` takes. */
export interface Config {
  /** One backend, which must work, or a list of which the first that works is taken. `auto` by default. */
  backend?: 'auto' | BackendName | Backend | readonly (BackendName | Backend)[] | undefined;
  /** Reports whatever blocks this thread, for as long as the loop is open. */
  stall?: StallOptions | undefined;
}

function configError(message: string): CodedError {
  return Object.assign(new TypeError(`Invalid anyloop config: ${message}`), { code: 'ERR_INVALID_CONFIG' });
}

const quoted = (names: readonly string[]): string => names.map((name) => `'${name}'`).join(', ');

function isBackend(value: unknown): value is Backend {
  const { name, open } = (value ?? {}) as Partial<Backend>;
  return typeof name === 'string' && typeof open === 'function';
}

const isChoice = (value: unknown): boolean => BACKEND_NAMES.includes(value as BackendName) || isBackend(value);

/** Twice the time between samples: anything shorter could not be told from a thread that is merely busy. */
const LEAST_THRESHOLD = 20;

function expect(holds: boolean, key: string, expected: string): void {
  if (!holds) throw configError(`${key}: expected ${expected}`);
}

function expectKeys(key: string, value: object, known: string[]): void {
  expect(typeof value === 'object' && value !== null && !Array.isArray(value), key, 'object');
  for (const each of Object.keys(value)) expect(known.includes(each), key, `one of ${quoted(known)}, not "${each}"`);
}

/** Throws `ERR_INVALID_CONFIG`, naming the key. A schema library would be many times the size of anyloop in a bundle. */
export function checkConfig(config: Config): void {
  expectKeys('config', config, ['backend', 'stall']);
  const { backend = 'auto', stall } = config;
  expect(
    Array.isArray(backend) ? backend.length > 0 && backend.every(isChoice) : backend === 'auto' || isChoice(backend),
    'backend',
    `'auto', one of ${quoted(BACKEND_NAMES)}, a backend object, or a list of those but 'auto'`,
  );
  if (stall === undefined) return;
  expectKeys('stall', stall, ['threshold', 'onStall']);
  const { threshold = LEAST_THRESHOLD, onStall } = stall;
  expect(Number.isFinite(threshold) && threshold >= LEAST_THRESHOLD, 'stall.threshold', `${LEAST_THRESHOLD} or more`);
  expect(typeof onStall === 'function', 'stall.onStall', 'a function');
}

/** The backends that `ANYLOOP_BACKEND` asks for, in any letter case and separated by commas, if it asks for any. */
export function backendsFromEnvironment(): BackendName[] | undefined {
  const setting = process.env.ANYLOOP_BACKEND ?? '';
  const names = setting
    .toLowerCase()
    .replace(/io[_-]?uring/g, 'uring')
    .split(/[\s,]+/)
    .filter(Boolean);
  if (names.length === 0 || names.join() === 'auto') return undefined;
  if (names.every((name) => BACKEND_NAMES.includes(name as BackendName))) return names as BackendName[];
  const expected = `'auto' or some of ${quoted(BACKEND_NAMES)}`;
  throw configError(`ANYLOOP_BACKEND is ${JSON.stringify(setting)}, but must be ${expected}`);
}
