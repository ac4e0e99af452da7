import type { Capabilities } from '@anyloop/core';
import type { Context } from './context.js';

/** The name of a capability. */
export type Capability = keyof Capabilities;

/** When a case applies. These are the only grounds for a skip. */
export interface Conditions {
  /** The backend must have all of these. */
  needs?: Capability[];
  /** The backend must have none of these: the case checks how it refuses them. */
  lacks?: Capability[];
  /** The case uses `spawn` or `thread`, so it needs `realHost` and a backend that can be loaded there. */
  guests?: boolean;
  /** The case is about a byte stream, whatever carries it. Only such cases run when a layer is under test. */
  layered?: boolean;
}

/** A case's steps. It fails by throwing. */
export type CaseBody = (t: Context) => Promise<void>;

/** One check of one behaviour. */
export interface Case extends Conditions {
  /** `suite: behaviour`, unique in the kit. */
  name: string;
  body: CaseBody;
}

/** Adds a case to a suite. */
export interface It {
  (behaviour: string, body: CaseBody): void;
  (behaviour: string, conditions: Conditions, body: CaseBody): void;
}

/** Collects the cases that `define` adds. `shared` applies to each of them, on top of its own conditions. */
export function suite(title: string, define: (it: It) => void, shared: Conditions = {}): Case[] {
  const cases: Case[] = [];
  define((behaviour: string, ...rest: [CaseBody] | [Conditions, CaseBody]) => {
    const [own, body] = rest.length === 1 ? [{} as Conditions, rest[0]] : rest;
    const needs = new Set([...(shared.needs ?? []), ...(own.needs ?? [])]);
    if (own.guests ?? shared.guests) needs.add('realHost');
    cases.push({ ...shared, ...own, name: `${title}: ${behaviour}`, needs: [...needs], body });
  });
  return cases;
}

/** A suite about byte streams, whose cases also run when a layer is under test. */
export function streamSuite(title: string, define: (it: It) => void): Case[] {
  return suite(title, define, { layered: true });
}

/** For a case in such a suite that depends on the socket's own bytes being the kernel's. */
export const BARE_STREAM: Conditions = { layered: false };

/** What marks a host with signals, FIFOs and a shell. */
export const POSIX_HOST: Capability[] = ['realHost', 'unixSockets'];
