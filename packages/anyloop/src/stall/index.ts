// Stall reports. A timer notices afterwards that the thread was away, and the profiler's samples say where it was.
import { performance } from 'node:perf_hooks';
import { monotonicNow, startTimeout } from '@anyloop/core';
import type { StallOptions } from '../config.js';
import { heaviestStack } from './blame.js';
import { SAMPLE_INTERVAL, SamplingProfiler } from './profiler.js';

/** Samples pile up until they are taken, so they are dropped after this many milliseconds without a stall. */
const LONGEST_PROFILE = 10_000;

/** One per thread, however many of its loops ask for reports. */
class StallMonitor {
  readonly subscribers = new Set<Required<StallOptions>>();
  private readonly profiler = new SamplingProfiler();
  private stopHeartbeat = startTimeout(SAMPLE_INTERVAL, () => this.beat());
  private profileStart = monotonicNow();
  private lastCheck = 0;
  private idleAtLastCheck = 0;

  constructor() {
    // The heartbeat does not keep the process alive, so it would miss a stall in a program's last turn.
    process.on('beforeExit', this.check).on('exit', this.check);
    this.restart();
  }

  readonly check = (): void => {
    const now = monotonicNow();
    const span = now - this.lastCheck;
    // Time spent waiting for events is no stall, however long: the machine may have been asleep.
    const duration = span - (performance.nodeTiming.idleTime - this.idleAtLastCheck);
    const concerned = [...this.subscribers].filter(({ threshold }) => duration >= threshold);
    if (concerned.length > 0 || now - this.profileStart > LONGEST_PROFILE) {
      const profile = this.profiler.take();
      this.profileStart = now;
      const stack = concerned.length > 0 ? heaviestStack(profile, span) : '';
      // A handler that closes its loop comes back here, and must not find this stall again.
      this.restart();
      for (const subscriber of concerned) report(subscriber, duration, stack);
    }
    // After the handlers, or a slow one would be reported to itself for ever.
    this.restart();
  };

  close(): void {
    this.stopHeartbeat();
    process.off('beforeExit', this.check).off('exit', this.check);
    this.profiler.close();
  }

  private beat(): void {
    this.stopHeartbeat = startTimeout(SAMPLE_INTERVAL, () => this.beat());
    this.check();
  }

  private restart(): void {
    this.lastCheck = monotonicNow();
    this.idleAtLastCheck = performance.nodeTiming.idleTime;
  }
}

/** A failing handler is printed: a diagnostic must not end the program that it watches. */
async function report({ onStall }: StallOptions, duration: number, stack: string): Promise<void> {
  try {
    await onStall({ duration, stack });
  } catch (error) {
    console.error(error);
  }
}

let monitor: StallMonitor | undefined;

/** Reports this thread's stalls until the function that it returns is called. */
export function reportStalls({ threshold = 100, onStall }: StallOptions): () => void {
  const subscriber = { threshold, onStall };
  // What has blocked the thread until now is no news for this loop.
  monitor?.check();
  monitor ??= new StallMonitor();
  const current = monitor;
  current.subscribers.add(subscriber);
  return () => {
    current.check();
    current.subscribers.delete(subscriber);
    if (current.subscribers.size > 0 || monitor !== current) return;
    current.close();
    monitor = undefined;
  };
}
