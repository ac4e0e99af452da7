// Drives one end of a connection, and keeps a model of what it wrote and read, against which `verify` checks the other.
import assert from 'node:assert/strict';
import type { Loop, Socket, Trigger } from 'anyloop';

/** One thing that an end does. None waits for its result, so they overlap. */
export type Action =
  | { do: 'write' | 'writeParts' | 'abortableWrite' | 'tryWrite' | 'read' | 'tryRead' | 'unread'; size: number }
  | { do: 'parseReads' | 'parseChunks'; size: number }
  | { do: 'receive' | 'slowReceive' | 'stalledReceive' | 'iterate' | 'readable' | 'writable' }
  | { do: 'flood' | 'abortRead' | 'abortWrite' | 'askForClosed' }
  | { do: 'shutdown' | 'close' | 'closeLoop' | 'abortedClose' | 'reset' }
  | { do: 'watch'; trigger: Trigger };

interface Write {
  bytes: Buffer;
  /** How its promise settled. */
  outcome: 'pending' | 'sent' | 'aborted' | 'failed';
}

const EXPECTED_CODES = ['ABORT_ERR', 'ECANCELED', 'EBADF', 'EPIPE', 'ECONNRESET'];
const KIB = 1024;
const FLOOD = 1536 * KIB;
/** A write of up to this size is copied at the call. */
const SMALL = 16 * KIB;
/** Read-ahead stops at 64 KiB, and the delivery that takes it there has at most 256 KiB. */
const READ_AHEAD = 320 * KIB;
/** What a proactor may have under way for one socket when it is told to stop. The ring may have filled all its buffers. */
const UNDER_WAY: Record<string, number> = { uring: 2048 * KIB, node: 128 * KIB, sim: 128 * KIB };
/** Where a channel cannot write at once, what `tryWrite` has taken waits in the queue. */
const TRY_WRITE_QUEUE = 64 * KIB;
const NOISE = Buffer.from(Uint32Array.from({ length: 2 ** 19 }, (_, index) => Math.imul(index, 2_654_435_761)).buffer);

function codeOf(error: unknown): string {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (!EXPECTED_CODES.includes(code)) throw error;
  return code;
}

const joined = (writes: Write[]) => Buffer.concat(writes.map(({ bytes }) => bytes));
const startsWith = (whole: Buffer, part: Buffer) => whole.subarray(0, part.length).equals(part);

export class End {
  readonly writes: Write[] = [];
  /** It ended the stream with `shutdown` or `close`. */
  finished = false;
  /** It was closed or reset before the last step. */
  leftEarly = false;
  /** It gave up on what it had written, by a reset or by a close that it aborted. */
  gaveUp = false;
  private chunks: Buffer[] = [];
  /** The length of `chunks`. */
  private position = 0;
  /** What the `unread` action has put back. A parser's `unread` gets no such allowance: it returns what it just took. */
  private putBack = 0;
  /** The size of a waiting read's buffer, which may be filled before its promise settles. */
  private lentForReading = 0;
  private sawEnd = false;
  private reading: { stop: AbortController; done: Promise<unknown> } | undefined;
  private readonly writeStops: AbortController[] = [];
  private readonly pending: Promise<unknown>[] = [];

  constructor(
    private readonly loop: Loop,
    private readonly socket: Socket,
    /** Whether the other end is on another loop, so that this one may be closed. */
    private readonly ownsLoop: boolean,
  ) {}

  private get isUnix(): boolean {
    return 'path' in this.socket.localAddress;
  }

  act(action: Action): void {
    try {
      this.perform(action);
    } catch (error) {
      codeOf(error);
    }
  }

  /** Asserts that the socket holds no more than it may, in either direction. */
  verifyMemory(): void {
    const { bytesRead, queuedBytes } = this.socket;
    const unsettled = this.writes.reduce(
      (sum, write) => sum + (write.outcome === 'pending' ? write.bytes.length : 0),
      0,
    );
    assert.ok(
      queuedBytes >= 0 && queuedBytes <= unsettled + TRY_WRITE_QUEUE,
      `${queuedBytes} bytes are queued, of ${unsettled}`,
    );
    // A close reads on, and discards.
    if (this.leftEarly) return;
    const allowed = READ_AHEAD + this.putBack + this.lentForReading + (UNDER_WAY[this.loop.backend] ?? 0);
    assert.ok(bytesRead - this.position <= allowed, `${bytesRead - this.position} bytes were read ahead`);
  }

  /** Ends the stream, reads to the other's end, and waits for every promise, since each must settle. */
  async finish(): Promise<void> {
    this.act({ do: 'shutdown' });
    // A failed write side sends no end, so two of them would wait for each other for ever.
    this.socket.shutdown().catch(() => this.leftEarly || this.act({ do: 'close' }));
    this.reading?.stop.abort();
    await this.reading?.done;
    this.act({ do: 'receive' });
    await this.reading?.done;
    this.follow(this.socket.close());
    await Promise.all([...this.pending, this.socket.closed]);
    assert.equal(this.socket.queuedBytes, 0);
  }

  /** Asserts that what this end read is what the model of `peer` allows. */
  verify(peer: End): void {
    const read = Buffer.concat(this.chunks);
    const kept = (writes: Write[]) => writes.filter(({ outcome }) => outcome !== 'aborted');
    // An aborted write was either withdrawn, or had started. Then what was sent together with it may follow all of it.
    const cutShort = peer.writes.flatMap((write, index) =>
      write.outcome === 'aborted' ? [[...kept(peer.writes.slice(0, index)), ...peer.writes.slice(index)]] : [],
    );
    const possible = [kept(peer.writes), ...cutShort];
    assert.ok(
      possible.some((writes) => startsWith(joined(writes), read)),
      'Read bytes that were not written there',
    );
    const broke = (end: End) => end.gaveUp || end.writes.some(({ outcome }) => outcome === 'aborted');
    // A Unix socket has no reset to send, so its peer cannot tell giving up from finishing.
    const mayHideLoss = this.isUnix && broke(peer);
    if (this.sawEnd && !this.leftEarly && !mayHideLoss) {
      assert.ok(peer.finished, 'Saw an end that was never sent');
      assert.ok(read.equals(joined(kept(peer.writes))), 'Saw a clean end with bytes missing');
    }
    if (this.leftEarly || broke(this) || broke(peer)) return;
    // Without `bufferSizes` the sockets are node:net's, which drop unread input when a write fails.
    if (peer.leftEarly && !this.loop.capabilities.bufferSizes) return;
    assert.ok(read.equals(joined(peer.writes)), 'A stream that was closed gracefully has bytes missing');
    assert.ok(
      peer.writes.every(({ outcome }) => outcome === 'sent'),
      'An undisturbed write failed',
    );
    // What is written to a peer that has closed earns a reset, which may overtake the end.
    assert.ok(this.sawEnd || peer.leftEarly, 'An undisturbed stream did not end cleanly');
  }

  private perform(action: Action): unknown {
    const { socket, loop } = this;
    switch (action.do) {
      case 'write':
        return this.write(action.size, (bytes) => socket.write(bytes));
      case 'flood':
        return this.write(FLOOD, (bytes) => socket.write(bytes));
      case 'writeParts':
        return this.write(action.size, (bytes) => socket.write([bytes.subarray(0, 7), bytes.subarray(7)]));
      case 'abortableWrite': {
        const stop = new AbortController();
        this.writeStops.push(stop);
        return this.write(action.size, (bytes) => socket.write(bytes, { signal: stop.signal }), stop.signal);
      }
      case 'abortWrite':
        return this.writeStops.pop()?.abort();
      case 'tryWrite': {
        const bytes = this.nextBytes(action.size);
        return this.writes.push({ bytes: bytes.subarray(0, socket.tryWrite(bytes) ?? 0), outcome: 'sent' });
      }
      case 'read':
        return this.read((signal) => this.readInto(action.size, signal));
      case 'parseReads':
        return this.read(async (signal) => {
          while (!this.sawEnd) {
            this.giveBack((await this.readInto(4 * KIB, signal)) - Math.min(action.size, KIB));
            await loop.sleep(0, { signal });
          }
        });
      case 'parseChunks':
        return this.receive((chunk) => this.giveBack(chunk.length - action.size) ?? loop.sleep(0));
      case 'tryRead':
        return this.reading || this.tryRead(action.size);
      case 'receive':
        return this.receive(() => {});
      case 'slowReceive':
        return this.receive(() => loop.sleep(0));
      case 'stalledReceive':
        return this.receive(() => new Promise(() => {}));
      case 'iterate':
        return this.read(async () => {
          for await (const chunk of socket) return this.tookChunk(chunk);
        });
      case 'watch':
        return this.read((signal) => this.watch(action.trigger, signal));
      case 'abortRead':
        return this.reading?.stop.abort();
      case 'unread':
        if (this.reading) return;
        this.putBack += action.size;
        return this.giveBack(action.size);
      case 'askForClosed':
        return this.follow(socket.closed);
      case 'readable':
      case 'writable':
        return this.follow(socket[action.do]());
      default:
        this.finished ||= action.do !== 'reset' && !this.leftEarly;
        this.leftEarly ||= action.do !== 'shutdown';
        this.gaveUp ||= action.do === 'reset' || action.do === 'abortedClose';
        return this.follow(this.end(action.do));
    }
  }

  private end(way: 'shutdown' | 'close' | 'closeLoop' | 'abortedClose' | 'reset'): Promise<unknown> {
    if (way === 'closeLoop') return (this.ownsLoop ? this.loop : this.socket).close();
    if (way !== 'abortedClose') return this.socket[way]();
    const stop = new AbortController();
    process.nextTick(() => stop.abort());
    return this.socket.close({ signal: stop.signal });
  }

  private follow(operation: Promise<unknown>): Promise<unknown> {
    const done = operation.catch(codeOf);
    this.pending.push(done);
    return done;
  }

  private nextBytes(size: number): Buffer {
    return NOISE.subarray(4099 * this.writes.length).subarray(0, size);
  }

  private write(size: number, start: (bytes: Buffer) => Promise<void>, signal?: AbortSignal): void {
    const write: Write = { bytes: this.nextBytes(size), outcome: 'pending' };
    const lent = Buffer.from(write.bytes);
    const settle = (outcome: Write['outcome']) => {
      write.outcome = outcome;
      lent.fill(0);
    };
    if (this.finished || this.leftEarly) {
      this.follow(assert.rejects(start(lent)));
      return;
    }
    this.writes.push(write);
    // The abort of a close, or of another write that had started, fails this one too.
    const isOwnAbort = (error: Error) => codeOf(error) === 'ABORT_ERR' && error.cause === signal?.reason;
    const failed = (error: Error) => settle(isOwnAbort(error) ? 'aborted' : 'failed');
    this.follow(start(lent).then(() => settle('sent'), failed));
    if (size <= SMALL) lent.fill(0);
  }

  /** Starts a way of reading, unless one is under way. */
  private read(start: (signal: AbortSignal) => Promise<unknown>): void {
    if (this.reading) return;
    const stop = new AbortController();
    const done = this.follow(start(stop.signal)).finally(() => {
      this.reading = undefined;
    });
    this.reading = { stop, done };
  }

  private receive(afterChunk: (chunk: Buffer) => unknown): void {
    this.read(async (signal) => {
      const take = (chunk: Buffer) => this.tookChunk(chunk) ?? afterChunk(chunk);
      if ((await this.socket.receive(take, { signal })) === 'end') this.sawEnd = true;
    });
  }

  private async readInto(size: number, signal: AbortSignal): Promise<number> {
    const buffer = Buffer.alloc(size);
    this.lentForReading = size;
    const count = await this.socket.read(buffer, { signal });
    this.lentForReading = 0;
    this.took(buffer, count);
    return count;
  }

  private tookChunk(chunk: Buffer): void {
    assert.equal(chunk.buffer.byteLength, chunk.length, 'A chunk shares its memory');
    this.took(chunk, chunk.length);
  }

  private took(buffer: Buffer, count: number): void {
    assert.ok(count === 0 || !this.sawEnd, 'Bytes came after the end');
    if (count === 0) this.sawEnd = true;
    else this.chunks.push(buffer.subarray(0, count));
    this.position += count;
  }

  private tryRead(size: number): number | null {
    const buffer = Buffer.alloc(size);
    const count = this.socket.tryRead(buffer);
    if (count !== null) this.took(buffer, count);
    return count;
  }

  /** Unreads the last `size` bytes that were read, or as many as there are. */
  private giveBack(size: number): void {
    for (let left = size; left > 0 && this.position > 0; ) {
      const last = this.chunks.at(-1) as Buffer;
      const kept = Math.max(last.length - left, 0);
      this.socket.unread(last.subarray(kept));
      this.chunks.splice(-1, 1, ...(kept > 0 ? [last.subarray(0, kept)] : []));
      this.position -= last.length - kept;
      left -= last.length - kept;
      this.sawEnd = false;
    }
  }

  private async watch(trigger: Trigger, signal: AbortSignal): Promise<void> {
    let close = () => {};
    await new Promise<unknown>((resolve, reject) => {
      const watcher = this.loop.watch(this.socket, { readable: true, trigger }, () => {
        try {
          let count = this.tryRead(20_000);
          while (count && trigger === 'edge') count = this.tryRead(20_000);
          if (count === 0) resolve(watcher.close());
          else if (trigger === 'oneshot') watcher.update({ readable: true });
        } catch (error) {
          reject(error);
        }
      });
      close = () => void watcher.close();
      signal.addEventListener('abort', () => resolve(watcher.close()));
    }).finally(() => close());
  }
}
