import type { CompletionPort, Finished, Issue } from './completion-port.js';

/**
 * The operations that one channel has under way. Closing a socket under an operation would reset the connection, so a
 * channel drains these before it closes anything.
 */
export class Operations {
  private readonly ids: number[] = [];
  private onDrained: (() => void) | undefined;

  constructor(private readonly completionPort: CompletionPort) {}

  /** As `CompletionPort.start`, but `done` is not called once `drain` has been. */
  start(issue: Issue, done: Finished): number {
    const started = this.completionPort.start(issue, (result, id) => {
      this.ids.splice(this.ids.indexOf(id), 1);
      if (!this.onDrained) done(result, id);
      else if (this.ids.length === 0) this.onDrained();
    });
    this.ids.push(started);
    return started;
  }

  /** Cancels them all, and calls `onDrained` when the last has ended, which may be at once. */
  drain(onDrained: () => void): void {
    this.onDrained = onDrained;
    if (this.ids.length === 0) onDrained();
    else for (const id of this.ids) this.completionPort.cancel(id);
  }
}
