// Drives one end of a connection, and keeps a model of what it wrote and read, against which `verify` checks the other.
import assert from 'node:assert/strict';
import type { Loop, Socket, Trigger } from 'anyloop';

/** One thing that an end does. None waits for its result, so they overlap. */
export type Action =
  | { do: 'write' | 'writeParts' | 'abortableWrite' | 'tryWrite' | 'read' | 'tryRead' | 'unread'; size: number }
  | { do: 'receive' | 'slowReceive' | 'iterate' | 'readable' | 'writable' | 'abortRead' | 'abortWrite' }
  | { do: 'shutdown' | 'close' | 'reset' }
  | { do: 'watch'; trigger: Trigger };

interface Write {
  bytes: Buffer;
  /** How its promise settled. */
  outcome: 'pending' | 'sent' | 'aborted' | 'failed';
}

const EXPECTED_CODES = ['ABORT_ERR', 'ECANCELED', 'EBADF', 'EPIPE', 'ECONNRESET'];
const NOISE = Buffer.from(Uint32Array.from({ length: 2 ** 18 }, (_, index) => Math.imul(index, 2_654_435_761)).buffer);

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
  /** It called `close` or `reset` before the last step. */
  leftEarly = false;
  private chunks: Buffer[] = [];
  private sawEnd = false;
  private reading: { stop: AbortController; done: Promise<unknown> } | undefined;
  private readonly writeStops: AbortController[] = [];
  private readonly pending: Promise<unknown>[] = [];

  constructor(
    private readonly loop: Loop,
    private readonly socket: Socket,
  ) {}

  act(action: Action): void {
    try {
      this.perform(action);
    } catch (error) {
      codeOf(error);
    }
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
  }

  /** Asserts that what this end read is what the model of `peer` allows. */
  verify(peer: End): void {
    const read = Buffer.concat(this.chunks);
    const kept = (writes: Write[]) => writes.filter(({ outcome }) => outcome !== 'aborted');
    // An aborted write was either withdrawn, or had started, and then nothing may follow it.
    const cutShort = peer.writes.flatMap((write, index) =>
      write.outcome === 'aborted' ? [[...kept(peer.writes.slice(0, index)), write]] : [],
    );
    const possible = [kept(peer.writes), ...cutShort];
    assert.ok(
      possible.some((writes) => startsWith(joined(writes), read)),
      'Read bytes that were not written there',
    );
    if (this.sawEnd && !this.leftEarly) {
      assert.ok(peer.finished, 'Saw an end that was never sent');
      assert.ok(read.equals(joined(kept(peer.writes))), 'Saw a clean end with bytes missing');
    }
    const disturbed = (end: End) => end.leftEarly || end.writes.some(({ outcome }) => outcome === 'aborted');
    if (disturbed(this) || disturbed(peer)) return;
    assert.ok(this.sawEnd, 'An undisturbed stream did not end cleanly');
    assert.ok(
      peer.writes.every(({ outcome }) => outcome === 'sent'),
      'An undisturbed write failed',
    );
  }

  private perform(action: Action): unknown {
    const { socket, loop } = this;
    switch (action.do) {
      case 'write':
        return this.write(action.size, (bytes) => socket.write(bytes));
      case 'writeParts':
        return this.write(action.size, (bytes) => socket.write([bytes.subarray(0, 7), bytes.subarray(7)]));
      case 'abortableWrite':
        this.writeStops.push(new AbortController());
        return this.write(action.size, (bytes) => socket.write(bytes, { signal: this.writeStops.at(-1)?.signal }));
      case 'abortWrite':
        return this.writeStops.pop()?.abort();
      case 'tryWrite': {
        const bytes = this.nextBytes(action.size);
        return this.writes.push({ bytes: bytes.subarray(0, socket.tryWrite(bytes) ?? 0), outcome: 'sent' });
      }
      case 'read':
        return this.read(async (signal) => {
          const buffer = Buffer.alloc(action.size);
          this.took(buffer, await socket.read(buffer, { signal }));
        });
      case 'tryRead':
        return this.reading || this.tryRead(action.size);
      case 'receive':
      case 'slowReceive':
        return this.read(async (signal) => {
          const take = (chunk: Buffer) => this.chunks.push(chunk) && action.do === 'slowReceive' && loop.sleep(0);
          if ((await socket.receive(take, { signal })) === 'end') this.sawEnd = true;
        });
      case 'iterate':
        return this.read(async () => {
          for await (const chunk of socket) return this.chunks.push(chunk);
        });
      case 'watch':
        return this.read((signal) => this.watch(action.trigger, signal));
      case 'abortRead':
        return this.reading?.stop.abort();
      case 'unread':
        return this.reading || this.unread(action.size);
      case 'readable':
      case 'writable':
        return this.follow(socket[action.do]());
      default:
        this.finished ||= action.do !== 'reset' && !this.leftEarly;
        this.leftEarly ||= action.do !== 'shutdown';
        return this.follow(socket[action.do]());
    }
  }

  private follow(operation: Promise<unknown>): Promise<unknown> {
    const done = operation.catch(codeOf);
    this.pending.push(done);
    return done;
  }

  private nextBytes(size: number): Buffer {
    return NOISE.subarray(4099 * this.writes.length).subarray(0, size);
  }

  private write(size: number, start: (bytes: Buffer) => Promise<void>): void {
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
    const failed = (error: unknown) => settle(codeOf(error) === 'ABORT_ERR' ? 'aborted' : 'failed');
    this.follow(start(lent).then(() => settle('sent'), failed));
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

  private took(buffer: Buffer, count: number): void {
    assert.ok(count === 0 || !this.sawEnd, 'Bytes came after the end');
    if (count === 0) this.sawEnd = true;
    else this.chunks.push(buffer.subarray(0, count));
  }

  private tryRead(size: number): number | null {
    const buffer = Buffer.alloc(size);
    const count = this.socket.tryRead(buffer);
    if (count !== null) this.took(buffer, count);
    return count;
  }

  private unread(size: number): void {
    const read = Buffer.concat(this.chunks);
    const kept = Math.max(read.length - size, 0);
    this.socket.unread(read.subarray(kept));
    this.chunks = [read.subarray(0, kept)];
    this.sawEnd &&= kept === read.length;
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
