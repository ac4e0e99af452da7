import { codeOf, type Result } from '@anyloop/core';
import type { Scheduler } from './scheduler.js';

/** What an entry is about. It is turned into text only if the timeline is read. */
export interface Subject {
  /** Set if its bytes differ from run to run. Those of TLS differ in number too, as signatures do. */
  readonly noise?: 'tls' | 'masks' | undefined;
  toString(): string;
}

const MAX_ENTRIES = 10_000;
const SAMPLE_LENGTH = 24;

function escapeByte(character: string): string {
  if ('\n\r\t"\\'.includes(character)) return JSON.stringify(character).slice(1, -1);
  return `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
}

/**
 * What each host did, and what was done to it. The latest entries are kept, in a ring with an array for each column:
 * most timelines are never read, and an object for each entry would make work for the garbage collector.
 */
export class Timeline {
  readonly #scheduler: Scheduler;
  readonly #times: number[] = [];
  readonly #hosts: string[] = [];
  readonly #events: string[] = [];
  readonly #subjects: Subject[] = [];
  readonly #results: (Result | undefined)[] = [];
  readonly #noises: Subject['noise'][] = [];
  #samples = Buffer.alloc(0);
  #count = 0;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** `result` is a failure, or the count of the `bytes` that were moved from `start` on. */
  record(host: string, event: string, subject: Subject, result?: Result, bytes?: Uint8Array, start = 0): void {
    const slot = this.#count++ % MAX_ENTRIES;
    this.#times[slot] = this.#scheduler.now;
    this.#hosts[slot] = host;
    this.#events[slot] = event;
    this.#subjects[slot] = subject;
    this.#results[slot] = result;
    this.#noises[slot] = subject.noise;
    if (bytes && result) this.#keepSample(slot * SAMPLE_LENGTH, bytes, start, Math.min(result, SAMPLE_LENGTH));
  }

  toString(): string {
    const first = Math.max(0, this.#count - MAX_ENTRIES);
    const timeWidth = this.#scheduler.now.toFixed(3).length;
    const hostWidth = Math.max(...this.#hosts.map(({ length }) => length));
    const lines = first > 0 ? [`(${first} earlier entries are left out)`] : [];
    for (let index = first; index < this.#count; index++) {
      const slot = index % MAX_ENTRIES;
      const columns = [
        `${this.#times[slot]?.toFixed(3).padStart(timeWidth)} ms`,
        this.#hosts[slot]?.padEnd(hostWidth),
        this.#events[slot]?.padEnd(9),
        this.#subjects[slot],
        this.#describeResult(slot),
      ];
      lines.push(columns.join('  ').trimEnd());
    }
    return lines.join('\n');
  }

  #keepSample(at: number, bytes: Uint8Array, start: number, length: number): void {
    if (at + SAMPLE_LENGTH > this.#samples.length)
      this.#samples = Buffer.concat([this.#samples], 4 * (at + SAMPLE_LENGTH));
    const samples = this.#samples;
    for (let index = 0; index < length; index++) samples[at + index] = bytes[start + index] as number;
  }

  #describeResult(slot: number): string {
    const result = this.#results[slot];
    if (result === undefined) return '';
    if (result <= 0) return result < 0 ? codeOf(result) : '0 B';
    if (this.#noises[slot]) return this.#noises[slot] === 'tls' ? 'TLS records' : `${result} B of WebSocket`;
    const at = slot * SAMPLE_LENGTH;
    const sample = this.#samples.toString('latin1', at, at + Math.min(result, SAMPLE_LENGTH));
    return `${result} B "${sample.replace(/[^ -~]|["\\]/g, escapeByte)}"${result > SAMPLE_LENGTH ? '…' : ''}`;
  }
}
