// The clocks, the chance and the names that a program sees. Each stays real for code outside a program.
import dns from 'node:dns';
import { performance } from 'node:perf_hooks';
import { promisify } from 'node:util';
import { lookupOn, type Patches } from '@anyloop/node-net';
import { currentProgram, type Program } from './program.js';

/** The date at which every run begins. */
const EPOCH = Date.UTC(2025, 0, 1);

export function dateOf(program: Program): number {
  return EPOCH + Math.floor(program.now);
}

/** Makes a method call `simulated` instead when a program calls it. */
export function simulate<Target extends object>(
  patches: Patches,
  target: Target,
  name: keyof Target,
  simulated: (program: Program, ...args: never[]) => unknown,
): void {
  patches.replace(target, name, (real) => {
    const replacement = (...args: never[]) => {
      const program = currentProgram();
      return program ? simulated(program, ...args) : Reflect.apply(real as () => unknown, target, args);
    };
    return Object.assign(replacement, real) as Target[keyof Target];
  });
}

function nanoseconds(program: Program): bigint {
  return BigInt(Math.round(program.now * 1e6));
}

export function patchClocks(patches: Patches): void {
  simulate(patches, Date, 'now', dateOf);
  patches.replace(globalThis, 'Date', (RealDate) => {
    const now = () => {
      const program = currentProgram();
      return program ? [dateOf(program)] : [];
    };
    return new Proxy(RealDate, {
      construct: (_target, args, type) => Reflect.construct(RealDate, args.length > 0 ? args : now(), type),
      apply: () => String(Reflect.construct(RealDate, now())),
    });
  });
  patches.replace(Date.prototype as { constructor: unknown }, 'constructor', () => Date);
  simulate(patches, performance, 'now', ({ now }) => now);
  simulate(patches, process, 'uptime', ({ now }) => now / 1000);
  simulate(patches, process.hrtime, 'bigint', nanoseconds);
  simulate(patches, process, 'hrtime', (program, [seconds, rest]: [number, number] = [0, 0]) => {
    const passed = nanoseconds(program) - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
    return [Number(passed / 1_000_000_000n), Number(passed % 1_000_000_000n)];
  });
}

export function patchChance(patches: Patches): void {
  simulate(patches, Math, 'random', ({ random }) => random.next());
}

type Lookup = ReturnType<typeof lookupOn>;

export function patchNames(patches: Patches): void {
  const optionsFrom = (given: unknown) => (typeof given === 'number' ? { family: given } : { ...(given as object) });
  simulate(patches, dns, 'lookup', ({ loop }, name: string, options: unknown, callback?: Parameters<Lookup>[2]) => {
    lookupOn(loop)(name, optionsFrom(options), callback ?? (options as Parameters<Lookup>[2]));
    return {};
  });
  simulate(patches, dns.promises, 'lookup', async ({ loop }, name: string, given: unknown) => {
    const options: dns.LookupOptions = optionsFrom(given);
    const found = (await promisify(lookupOn(loop))(name, { ...options, all: true })) as dns.LookupAddress[];
    return options.all ? found : found[0];
  });
}
