import { Buffer } from 'node:buffer';
import { currentLength, setBytes } from './bytes.js';
import { Scratch } from './scratch.js';

/** Data up to this size is copied when it is handed over, so that the caller may reuse its buffer at once. */
const LARGEST_COPIED = 16 * 1024;

const scratch = new Scratch();

/** The bytes of one datagram or file write, from the call until the system has them. */
export class Payload {
  readonly bytes: Uint8Array;
  readonly length: number;
  private readonly copy: Buffer | undefined = undefined;

  constructor(data: Uint8Array | string) {
    const isText = typeof data === 'string';
    this.length = isText ? Buffer.byteLength(data) : data.length;
    if (!isText && this.length > LARGEST_COPIED) {
      this.bytes = data;
      return;
    }
    this.copy = scratch.take(this.length);
    if (isText) this.copy.write(data);
    else setBytes.call(this.copy, data);
    this.bytes = new Uint8Array(this.copy.buffer, 0, this.length);
  }

  /** False if the bytes are still the caller's, who has detached or shrunk them. */
  get isIntact(): boolean {
    return this.copy !== undefined || currentLength(this.bytes) === this.length;
  }

  /** Call it once, when `bytes` are no longer needed. */
  release(): void {
    if (this.copy) scratch.give(this.copy);
  }
}
