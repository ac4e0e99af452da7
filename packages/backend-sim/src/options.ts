import { argumentError } from '@anyloop/core';
import { z } from 'zod';
import type { DiskOptions } from './api.js';
import type { Range } from './engine/random.js';

const seed = z.int().nonnegative();
const chance = z.number().min(0).max(1);
const milliseconds = z.number().nonnegative();

const latency = z
  .union(
    [
      milliseconds.transform((exact) => ({ min: exact, max: exact })),
      z.tuple([milliseconds, milliseconds]).transform(([min, max]) => ({ min, max })),
      z.strictObject({ min: milliseconds, max: milliseconds }),
    ],
    'expected milliseconds, or a range of them as [min, max]',
  )
  .refine(({ min, max }) => min <= max, 'min is above max');

const run = {
  latency: latency.default({ min: 0.2, max: 5 }),
  timeLimit: milliseconds.or(z.literal(Infinity)).optional(),
  fragmentation: chance.optional(),
  disk: z.strictObject({ directories: z.array(z.string()).optional(), strictSync: z.boolean().optional() }).default({}),
};

/** The shapes of what users pass in. */
export const schemas = {
  simulate: z.strictObject({ ...run, seed: seed.optional() }),
  explore: z.strictObject({ ...run, seeds: z.int().positive().default(100), firstSeed: seed.default(1) }),
  faults: z.strictObject({ loss: chance.optional(), duplicate: chance.optional(), reorder: chance.optional() }),
  crash: z.strictObject({ silent: z.boolean().default(false) }),
};

/** A run's options, checked and with their defaults. */
export interface Settings {
  seed: number;
  latency: Range;
  timeLimit?: number;
  fragmentation?: number;
  disk: DiskOptions;
}

/** Checks the options of the function `caller`, or throws `ERR_INVALID_CONFIG` naming the key. */
export function parse<T>(schema: z.ZodType<T>, options: unknown, caller: string): T {
  const result = schema.safeParse(options);
  if (result.success) return result.data;
  const message = `Invalid options for ${caller}:\n${z.prettifyError(result.error)}`;
  throw Object.assign(new TypeError(message), { code: 'ERR_INVALID_CONFIG' });
}

/** The seed in `ANYLOOP_SEED`, if there is one. */
export function seedToReplay(): number | undefined {
  const text = process.env.ANYLOOP_SEED?.trim();
  if (!text) return undefined;
  if (seed.safeParse(Number(text)).success) return Number(text);
  throw argumentError('ERR_INVALID_ARG_VALUE', 'ANYLOOP_SEED', 'a whole number, 0 or more', text);
}

/** Whether `ANYLOOP_TIMELINE` asks for the timeline in a failure's message. */
export function wantsTimeline(): boolean {
  return !/^(|0|false|no|off)$/i.test(process.env.ANYLOOP_TIMELINE ?? '');
}
