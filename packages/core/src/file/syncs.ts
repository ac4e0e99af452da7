import type { Wait } from '../engine/wait.js';
import type { Task } from '../seam/backend.js';
import type { FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';
import type { ReadSource } from './reads.js';

/**
 * A file's syncs, one at a time: the kernel reports lost data only once, so of two at once one could wrongly succeed.
 * All that are asked for meanwhile share the next.
 */
export class Syncs implements Task {
  scheduled = false;
  private waiting: Wait<void>[] = [];
  private dataOnly = true;
  private underWay = false;
  /** Whether the last sync served several callers, so that the next should wait for the end of the turn. */
  private shared = false;
  private failure: Error | undefined = undefined;

  constructor(
    private readonly file: Pick<ReadSource, 'engine' | 'errorOf' | 'pin' | 'unpin'>,
    private readonly files: FileSystem,
    private readonly handle: Handle,
  ) {}

  get busy(): boolean {
    return this.underWay || this.waiting.length > 0;
  }

  /** Settles `wait` with a sync that starts after this call. */
  add(wait: Wait<void>, dataOnly: boolean): void {
    if (this.waiting.push(wait) === 1) this.file.pin();
    this.dataOnly &&= dataOnly;
    if (this.underWay) return;
    if (this.shared || this.scheduled) this.file.engine.turns.schedule(this);
    else this.flush();
  }

  flush(): void {
    const { waiting, dataOnly } = this;
    this.waiting = [];
    this.dataOnly = true;
    this.shared = waiting.length > 1;
    if (this.failure) {
      this.settle(waiting);
      return;
    }
    this.underWay = true;
    this.files.sync(this.handle, dataOnly, (result) => {
      if (result < 0) this.failure = this.file.errorOf(result, dataOnly ? 'fdatasync' : 'fsync');
      this.underWay = false;
      if (this.waiting.length > 0) this.file.engine.turns.schedule(this);
      this.settle(waiting);
    });
  }

  private settle(waits: Wait<void>[]): void {
    for (const wait of waits) {
      if (this.failure) wait.reject(this.failure);
      else wait.resolve();
    }
    this.file.unpin();
  }
}
