import type { Metrics } from '../api/loop.js';

/** The running totals behind `loop.metrics()`. */
export class Counters {
  accepts = 0;
  connects = 0;
  reads = 0;
  writes = 0;
  sends = 0;
  datagramsIn = 0;
  datagramsOut = 0;
  fileReads = 0;
  fileWrites = 0;
  bytesRead = 0;
  bytesWritten = 0;
  events = 0;
  batches = 0;
  private largestBatch = 0;
  private handlerTime = 0;
  private longestTurn = 0;

  recordBatch(events: number): void {
    this.batches++;
    if (events > this.largestBatch) this.largestBatch = events;
  }

  recordTurn(duration: number): void {
    this.handlerTime += duration;
    if (duration > this.longestTurn) this.longestTurn = duration;
  }

  snapshot(open: Metrics['open']): Metrics {
    const { accepts, connects, reads, writes, sends, datagramsIn, datagramsOut, fileReads, fileWrites } = this;
    return {
      operations: { accepts, connects, reads, writes, sends, datagramsIn, datagramsOut, fileReads, fileWrites },
      bytesRead: this.bytesRead,
      bytesWritten: this.bytesWritten,
      batches: { count: this.batches, events: this.events, largest: this.largestBatch },
      open,
      handlerTime: this.handlerTime,
      longestTurn: this.longestTurn,
    };
  }
}
