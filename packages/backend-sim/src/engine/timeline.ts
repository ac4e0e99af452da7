import { codeOf, type Result } from '@anyloop/core';
import type { Scheduler } from './scheduler.js';

/** What an entry is about. It is turned into text only if the timeline is read. */
export interface Subject {
  toString(): string;
}

interface Entry {
  time: number;
  host: string;
  event: string;
  subject: Subject;
  result: Result | undefined;
  sample: string | undefined;
}

const MAX_ENTRIES = 10_000;
const SAMPLE_LENGTH = 24;

/** The first few of `length` bytes, as one character each. */
export function sampleOf(bytes: Uint8Array, start: number, length: number): string {
  let sample = '';
  const end = start + Math.min(length, SAMPLE_LENGTH);
  for (let index = start; index < end; index++) sample += String.fromCharCode(bytes[index] as number);
  return sample;
}

function escapeByte(character: string): string {
  if ('\n\r\t"\\'.includes(character)) return JSON.stringify(character).slice(1, -1);
  return `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
}

function describeOutcome({ result, sample }: Entry): string {
  if (result === undefined) return '';
  if (result < 0) return codeOf(result);
  if (!sample) return `${result} B`;
  return `${result} B "${sample.replace(/[^ -~]|["\\]/g, escapeByte)}"${result > sample.length ? '…' : ''}`;
}

/** What each host did, and what was done to it. The latest entries are kept. */
export class Timeline {
  readonly #scheduler: Scheduler;
  readonly #ring: Entry[] = [];
  #count = 0;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** `result` is a count of bytes or a failure. */
  record(host: string, event: string, subject: Subject, result?: Result, sample?: string): void {
    this.#ring[this.#count++ % MAX_ENTRIES] = { time: this.#scheduler.now, host, event, subject, result, sample };
  }

  toString(): string {
    const oldest = this.#count % MAX_ENTRIES;
    const entries = [...this.#ring.slice(oldest), ...this.#ring.slice(0, oldest)];
    const timeWidth = entries.at(-1)?.time.toFixed(3).length ?? 0;
    const hostWidth = Math.max(...entries.map(({ host }) => host.length));
    const lines = entries.map((entry) => {
      const when = `${entry.time.toFixed(3).padStart(timeWidth)} ms`;
      const columns = [when, entry.host.padEnd(hostWidth), entry.event.padEnd(9), `${entry.subject}`];
      return [...columns, describeOutcome(entry)].join('  ').trimEnd();
    });
    if (this.#count > MAX_ENTRIES) lines.unshift(`(${this.#count - MAX_ENTRIES} earlier entries are left out)`);
    return lines.join('\n');
  }
}
