import { BaseDeadline } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import type { Monitor } from './monitor.js';
import { HIGH_WATER_MARK, type Reader } from './read/reader.js';

/** How often the kernel is asked whether the peer has reset, while no receive can tell. In milliseconds. */
const LOSS_CHECK_INTERVAL = 250;

/**
 * `socket.closed`, and the watch for a reset that comes with asking for it. Receiving ahead finds a reset. Once the input
 * has ended or the inbox is full there is no receive, so it then asks at intervals.
 */
export class ClosedPromise extends BaseDeadline implements Monitor {
  readonly needsInput = true;
  resolve!: (error: Error | undefined) => void;
  readonly promise = new Promise<Error | undefined>((resolve) => {
    this.resolve = resolve;
  });

  constructor(private readonly stream: { engine: Engine; reader: Reader; lookForLoss(): boolean }) {
    super();
  }

  inputChanged(): void {
    const { engine, reader } = this.stream;
    const isBlind = reader.outcome !== undefined || reader.size >= HIGH_WATER_MARK;
    if (isBlind && !this.isRunning) engine.deadlines.start(this, LOSS_CHECK_INTERVAL);
  }

  expire(): void {
    if (this.stream.lookForLoss()) this.inputChanged();
  }

  stop(): void {
    this.stream.engine.deadlines.stop(this);
  }
}
