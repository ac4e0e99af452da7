import type { Options } from '../api/common.js';
import type { Framing } from '../api/framing.js';
import { followResult } from '../engine/followers.js';
import { LARGEST_COPIED } from '../seam/channel.js';
import { HandlerWait } from '../stream/read/receiver.js';
import type { Stream } from '../stream/stream.js';
import { NO_FRAME } from './cutter.js';

/** After this many frames in one go, the other sockets get their turn. */
const MOST_IN_ONE_GO = 4096;

/** `socket.receive` with a framing. All the frames that have arrived go to the handler in one call stack. */
export class FrameReceiver<T> extends HandlerWait {
  /** How many of the handler's promises are pending. */
  private pending = 0;

  constructor(
    stream: Stream,
    private readonly handler: (frame: T) => unknown,
    private readonly framing: Framing<T>,
    options: Options,
  ) {
    super(stream, 'receive', options);
  }

  pull(): boolean {
    try {
      return this.context.runInAsyncScope(this.deliver, this);
    } catch (error) {
      this.failed(error);
      return false;
    }
  }

  override succeeded(): void {
    if (--this.pending === 0) super.succeeded();
  }

  /**
   * A handler that returns its reply's write would get one frame for each send, if that write held the next frame back.
   * So delivery goes on for as long as the socket's queue is small enough to be all copies, which no handler can spoil.
   */
  private deliver(): boolean {
    const { handler, framing, owner: stream } = this;
    const { reader } = stream;
    let replies: unknown;
    for (let count = 0; count < MOST_IN_ONE_GO; count++) {
      const frame = reader.nextFrame(framing);
      if (frame === NO_FRAME) return !this.paused;
      const result = handler(frame);
      if (result !== undefined && result !== replies && followResult(result, this)) {
        this.pending++;
        this.paused = true;
        if (replies !== undefined || !stream.ownWriter?.isGathering(result)) return false;
        replies = result;
      }
      if (reader.consumer !== this) return false;
      if (replies !== undefined && (stream.ownWriter?.size ?? 0) > LARGEST_COPIED) return false;
    }
    reader.resume();
    return false;
  }
}
