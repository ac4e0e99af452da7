import { handled, Wait } from '../../engine/wait.js';
import type { Stream } from '../stream.js';

/** The outcome of one or more entries of a write queue. Its rejection is never reported as unhandled. */
export class Completion<T = void> extends Wait<T, Stream> {
  override reject(error: unknown): void {
    if (!this.settled) handled(this.promise);
    super.reject(error);
  }
}
