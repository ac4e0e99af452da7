import type { Engine } from '../engine/engine.js';
import { filesOf } from '../file/file-system.js';
import type { Result } from '../seam/errno.js';
import { CURRENT_POSITION, type FileSystem } from '../seam/files.js';
import { type Channel, type ChannelEvents, IN_FLIGHT } from '../seam/proactor.js';
import type { Handle } from '../seam/system.js';

const READ_SIZE = 64 * 1024;

/** Completions on an adopted file, which no reactor can watch and whose reads and writes may wait for a disk. */
export class FileChannel implements Channel {
  private readonly files: FileSystem;
  private receiving = false;
  private closing = false;
  private underWay = 0;

  constructor(
    private readonly engine: Engine,
    private readonly handle: Handle,
    private readonly events: ChannelEvents,
  ) {
    this.files = filesOf(engine);
  }

  startReceiving(): void {
    this.receiving = true;
    this.underWay++;
    this.files.read(this.handle, READ_SIZE, CURRENT_POSITION, (result, bytes) => {
      if (!this.finishOne()) return;
      if (result <= 0) return this.events.receiveEnded(result);
      this.events.received(bytes, 0, result);
      if (this.closing) return;
      if (this.receiving) this.startReceiving();
      else this.events.receiveStopped();
    });
  }

  stopReceiving(): boolean {
    this.receiving = false;
    return false;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    if (this.engine.exiting) return this.engine.system.write(this.handle, bytes, start, length);
    this.underWay++;
    this.files.write(this.handle, bytes.subarray(start, start + length), CURRENT_POSITION, (result) => {
      if (this.finishOne()) this.events.sent(result);
    });
    return IN_FLIGHT;
  }

  close(): void {
    this.closing = true;
    if (this.underWay === 0) this.engine.closeHandle(this.handle, this.events);
  }

  /** Counts an operation as over, and says whether anyone still wants its result. */
  private finishOne(): boolean {
    this.underWay--;
    if (this.closing) this.close();
    return !this.closing;
  }
}
