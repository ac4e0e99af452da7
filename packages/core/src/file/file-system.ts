import type { Engine } from '../engine/engine.js';
import type { FileSystem } from '../seam/files.js';
import { ThreadPoolFiles } from './thread-pool.js';

/** The most bytes in one request to a file system, which keeps the copy that it makes small and quick. */
export const LARGEST_TRANSFER = 512 * 1024;

let threadPool: FileSystem | undefined;

/** The driver's file system, or else Node's thread pool. */
export function filesOf(engine: Engine): FileSystem {
  if (engine.driver.files) return engine.driver.files;
  threadPool ??= new ThreadPoolFiles();
  return threadPool;
}
