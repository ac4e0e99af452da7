import type { Wait } from '../engine/wait.js';
import type { Task } from '../seam/backend.js';
import type { FileOwner } from './file-system.js';

/**
 * A file's syncs, one at a time: the kernel reports lost data only once, so of two at once one could wrongly succeed.
 * All that are asked for in one turn, or while one is under way, share the next.
 */
export class Syncs implements Task {
  scheduled = false;
  private waiting: Wait<void>[] = [];
  private dataOnly = true;
  private underWay = false;
  /** After a failure the kernel may have dropped the data, and would report success. So every later sync fails too. */
  private failure: Error | undefined = undefined;

  constructor(private readonly file: FileOwner) {}

  get busy(): boolean {
    return this.underWay || this.waiting.length > 0;
  }

  /** Settles `wait` with a sync that starts after this call. */
  add(wait: Wait<void>, dataOnly: boolean): void {
    if (this.waiting.push(wait) === 1) this.file.pin();
    this.dataOnly &&= dataOnly;
    if (!this.underWay) this.file.engine.turns.schedule(this);
  }

  flush(): void {
    const { file, waiting, dataOnly } = this;
    this.waiting = [];
    this.dataOnly = true;
    if (this.failure) {
      this.settle(waiting);
      return;
    }
    this.underWay = true;
    file.files.sync(file.descriptor, dataOnly, (result, refusal) => {
      if (result < 0) this.failure = refusal ?? file.errorOf(result, dataOnly ? 'fdatasync' : 'fsync');
      this.underWay = false;
      if (this.waiting.length > 0) file.engine.turns.schedule(this);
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
