import type { Watchable } from '../readiness/readiness.js';
import type { DatagramSystem } from '../seam/datagrams.js';
import type { Destinations, Family } from './destinations.js';

/** A datagram socket, as its two directions see it. */
export interface Endpoint extends Watchable {
  /** -1 once it is closed. */
  readonly handle: number;
  readonly calls: DatagramSystem;
  readonly family: Family;
  readonly destinations: Destinations;
  /** What is buffered or queued has changed, which a watcher may need to know. */
  changed(): void;
}
