import type { Handle } from './system.js';

/**
 * An accelerator for the adapter: `System.read` or `System.write` on many handles in one call. A system call leaves
 * the processor's caches and predictors cold, so JavaScript runs about three times faster when none comes in between.
 * Each handle's bytes follow the previous one's, and its count or failure goes to the same index of `results`.
 * A handle of -1 is passed over.
 */
export interface BatchCalls {
  /** Whether a stream may take part. Whoever wraps `System.read` or `System.write` must say no, or wrap these too. */
  accepts(handle: Handle): boolean;
  /** Reads from the handles in turn for as long as `bytes` has ample room, and gives how many it has tried. */
  read(handles: Int32Array, count: number, bytes: Uint8Array, results: Int32Array): number;
  /** `results` come in as the lengths to write. */
  write(handles: Int32Array, count: number, bytes: Uint8Array, results: Int32Array): void;
}
