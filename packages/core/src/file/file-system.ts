import type { Engine } from '../engine/engine.js';
import type { LoopResource } from '../engine/resource.js';
import type { WaitGroup } from '../engine/wait.js';
import type { Failure } from '../seam/errno.js';
import type { FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';
import { ThreadPoolFiles } from './thread-pool.js';

/** The most bytes in one request to a file system, which keeps the copy that it makes small and quick. */
export const LARGEST_TRANSFER = 512 * 1024;

/** An open file, as its reads, changes and syncs see it. */
export interface FileOwner extends LoopResource {
  readonly files: FileSystem;
  readonly descriptor: Handle;
  /** The reads that could not finish at once. */
  readonly reads: WaitGroup<number>;
  /** How many reads in a row the cache has not answered. */
  misses: number;
  errorOf(failure: Failure, syscall: string): Error;
  /** The descriptor stays open from `pin` to `unpin`, even if the file is closed meanwhile. */
  pin(): void;
  unpin(): void;
}

const threadPool = new ThreadPoolFiles();

/** The driver's file system, or else Node's thread pool. */
export function filesOf(engine: Engine): FileSystem {
  return engine.driver.files ?? threadPool;
}
