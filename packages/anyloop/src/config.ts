import type { Backend, CodedError } from '@anyloop/core';
import type { ZodType } from 'zod';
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
  threshold?: number;
  /** Called on the same thread, once the stall is over. What it throws is printed. */
  onStall: (stall: Stall) => unknown;
}

/** What `createLoop` takes. */
export interface Config {
  /** One backend, which must work, or a list of which the first that works is taken. `auto` by default. */
  backend?: 'auto' | BackendName | Backend | readonly (BackendName | Backend)[];
  /** Reports whatever blocks this thread, for as long as the loop is open. */
  stall?: StallOptions;
}

function configError(message: string): CodedError {
  return Object.assign(new TypeError(`Invalid anyloop config: ${message}`), { code: 'ERR_INVALID_CONFIG' });
}

const quoted = (names: readonly string[]): string => names.map((name) => `'${name}'`).join(', ');

function isBackend(value: unknown): value is Backend {
  const { name, open } = (value ?? {}) as Partial<Backend>;
  return typeof name === 'string' && typeof open === 'function';
}

let schema: ZodType<Config> | undefined;

function buildSchema(): ZodType<Config> {
  // zod takes longer to load than all of anyloop, so only those who pass a config pay for it.
  const { z } = require('zod') as typeof import('zod');
  const one = z.union([z.enum(BACKEND_NAMES), z.custom<Backend>(isBackend)]);
  const error = `expected 'auto', one of ${quoted(BACKEND_NAMES)}, a backend object, or a list of those but 'auto'`;
  return z.strictObject({
    backend: z.union([z.literal('auto'), one, z.array(one).min(1)], { error }).optional(),
    stall: z
      .strictObject({
        // Twice the time between samples: anything shorter could not be told from a thread that is merely busy.
        threshold: z.number().min(20).optional(),
        onStall: z.custom<StallOptions['onStall']>((value) => typeof value === 'function', 'expected a function'),
      })
      .optional(),
  });
}

/** Gives the config back, or throws `ERR_INVALID_CONFIG` naming the key. */
export function checkConfig(config: Config | undefined): Config {
  if (config === undefined) return {};
  schema ??= buildSchema();
  const { data, error } = schema.safeParse(config);
  if (!error) return data;
  throw configError(
    error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': ')).join('; '),
  );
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
