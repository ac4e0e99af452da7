import { inspect } from 'node:util';
import { argumentError, type Capabilities } from '@anyloop/core';
import { cases } from '../cases/index.js';
import type { Case } from '../toolkit/suite.js';
import { DEFAULT_TIMEOUT, runCase } from './run-case.js';
import { type BackendSource, loadSubject, type Subject } from './subject.js';

/** Which cases to run, and how. */
export interface KitOptions {
  /** Runs only the cases whose names contain this text, or match this expression. */
  filter?: string | RegExp;
  /** How long one case may take, in milliseconds; 20,000 by default. */
  timeout?: number;
  /** Case names, each with what the rig (an emulator, say) gets wrong in it. They run, and a failure is `excused`. */
  rigFaults?: Record<string, string>;
}

/** `KitOptions`, and a way to follow the run. */
export interface RunOptions extends KitOptions {
  onResult?: (result: CaseResult, index: number, total: number) => void;
}

/** How one case went. */
export interface CaseResult {
  name: string;
  status: 'passed' | 'failed' | 'skipped' | 'excused';
  /** In milliseconds. */
  duration: number;
  /** Why it was skipped or excused. */
  reason?: string;
  /** What went wrong, with its stack and causes. */
  error?: string;
}

/** How a whole run went. */
export interface Report extends Record<CaseResult['status'], number> {
  backend: string;
  /** Such as `node 22.11.0`. */
  runtime: string;
  /** Such as `linux-x64`. */
  platform: string;
  capabilities: Capabilities;
  results: CaseResult[];
}

/** The cases that the options select. A filter or a rig fault that names no case is a mistake, and throws. */
export function selectCases({ filter = '', rigFaults = {} }: KitOptions): Case[] {
  for (const name of Object.keys(rigFaults)) {
    if (cases.some((testCase) => testCase.name === name)) continue;
    throw argumentError('ERR_INVALID_ARG_VALUE', 'rigFaults', 'keyed by the full names of cases', name);
  }
  const selected = cases.filter(({ name }) =>
    typeof filter === 'string' ? name.toLowerCase().includes(filter.toLowerCase()) : name.search(filter) >= 0,
  );
  if (selected.length > 0) return selected;
  throw argumentError('ERR_INVALID_ARG_VALUE', 'filter', "part of some case's name", filter);
}

/** Runs one case and says how it went. */
export async function judge(testCase: Case, subject: Subject, options: KitOptions): Promise<CaseResult> {
  const { name } = testCase;
  const start = performance.now();
  const outcome = await runCase(testCase, subject, options.timeout ?? DEFAULT_TIMEOUT);
  const duration = Math.round(performance.now() - start);
  if (outcome.status !== 'failed') return { name, duration, ...outcome };
  const reason = options.rigFaults?.[name];
  return { name, duration, status: reason ? 'excused' : 'failed', reason, error: inspect(outcome.error) };
}

async function identify(subject: Subject): Promise<Pick<Report, 'backend' | 'capabilities'>> {
  let identity = { backend: '', capabilities: {} as Capabilities };
  await subject.aroundCase((openLoop) => {
    const loop = openLoop();
    identity = { backend: loop.backend, capabilities: { ...loop.capabilities } };
    return loop.close();
  });
  return identity;
}

/** Runs the kit, one case at a time. It rejects only if the backend cannot be loaded or opened. */
export async function runConformance(backend: BackendSource, options: RunOptions = {}): Promise<Report> {
  const selected = selectCases(options);
  const subject = loadSubject(backend);
  const identity = await identify(subject);
  const results: CaseResult[] = [];
  const counts = { passed: 0, failed: 0, skipped: 0, excused: 0 };
  for (const [index, testCase] of selected.entries()) {
    const result = await judge(testCase, subject, options);
    results.push(result);
    counts[result.status]++;
    options.onResult?.(result, index, selected.length);
  }
  const runtime = ['bun', 'deno'].find((name) => process.versions[name]) ?? 'node';
  const platform = `${process.platform}-${process.arch}`;
  return { ...identity, runtime: `${runtime} ${process.versions[runtime]}`, platform, ...counts, results };
}
