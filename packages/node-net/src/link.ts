import {
  closeNow,
  errorCode,
  handOverNow,
  lendChunks,
  nextTick,
  type Socket,
  sendNow,
  setImmediate,
  throwLater,
} from '@anyloop/core';
import { isGonePeer, Output, type OutputHost } from './output.js';

/** The Node stream or handle that a link serves. */
export interface LinkOwner {
  /** Whether `received` copies its next chunk, and so needs none of its own. It may turn false only in that call. */
  readonly copiesInput?: boolean;
  /** Takes a chunk, and gives back the part of it that it is not ready for. */
  received(chunk: Buffer): Buffer | undefined;
  /** The connection has long been the only busy one, with no more than one write for each read. */
  foundAlone?(): void;
  /** The peer has ended its side. */
  inputEnded(): void;
  /** The connection is over: lost with `error`, or without one closed by its loop or by a server's grace. */
  lost(error?: Error): void;
}

/** After this many reads in a row, with none of another connection between them, a connection counts as alone. */
const LONE_READS = 1000;

const resolved = Promise.resolve();

/** Goes up once the ticks of a batch of events have started to run. */
let batch = 0;
let isCounting = false;
/** Input that arrives within a call of the program's has to wait for that call to end. */
let isHandingOver = false;

let links = 0;
/** The link that had the last read, and how many it has had in a row. */
let loner = 0;
let loneReads = 0;

function countBatch(): void {
  batch++;
  isCounting = false;
}

/**
 * A `Socket` with the manners of a libuv stream, which is what Node's streams expect under them.
 *
 * - Reading starts and stops on demand, and ticks and promises run between any two events of one socket.
 * - It holds the process while it reads, unless unreferenced, and always while it has bytes to send.
 */
export class Link implements OutputHost {
  readonly socket: Socket;
  readonly output: Output;
  readonly #owner: LinkOwner;
  readonly #id = ++links;
  #isClosed = false;
  #referenced = true;

  #reading = false;
  #receiving = false;
  #lastBatch = -1;
  #isLent = false;
  /** A chunk that arrived when it was not wanted. The socket's `receive` is paused until `#resume` is called. */
  #held: Buffer | undefined;
  #resume: (() => void) | undefined;
  /** How the input ended, until the owner has been told. */
  #outcome: 'end' | Error | undefined;
  #hasEnded = false;

  constructor(socket: Socket, owner: LinkOwner) {
    this.socket = socket;
    this.#owner = owner;
    this.output = new Output(socket, this);
  }

  get isReading(): boolean {
    return this.#reading;
  }

  /** For a socket that others can close, through its loop or its server. A reset is the reader's to report, if any. */
  watchForClosing(): void {
    void this.socket.closed.then((error) => {
      if (!error || !this.#receiving || this.#hasEnded) this.lose(this.#hasEnded && isGonePeer(error) ? null : error);
    });
  }

  setReferenced(referenced: boolean): void {
    this.#referenced = referenced;
    this.updateHold();
  }

  startReading(): void {
    if (this.#reading || this.#isClosed || this.#hasEnded) return;
    this.#reading = true;
    this.updateHold();
    if (!this.#receiving) {
      this.#receiving = true;
      this.#updateLending();
      this.socket.receive(this.#take).then(this.#conclude, this.#conclude);
    } else if (this.#held || this.#outcome) setImmediate(this.#catchUp);
  }

  stopReading(): void {
    if (!this.#reading) return;
    this.#reading = false;
    this.updateHold();
  }

  /** Sends the writes that were reported as done, and drops the one that was not. Its callback gets an error. */
  close(): void {
    if (this.#isClosed) return;
    this.#abandon();
    closeNow(this.socket);
    // Node would not wait for the peer to acknowledge what the kernel has, but only the kernel has Node's bytes.
    if (this.socket.queuedBytes === 0) this.socket.unref();
    else this.socket.ref();
  }

  /** Resets the connection, after what the kernel would have had by now under libuv. */
  reset(): void {
    this.#abandon();
    sendNow(this.socket);
    void this.socket.reset();
  }

  /** Gives up the socket for a descriptor and the input that the owner has not had, unless bytes are under way. */
  handOver(): { fd: number; unread: Buffer } | undefined {
    if (!this.output.isWriteDone || this.#isClosed) return undefined;
    isHandingOver = true;
    try {
      const handed = handOverNow(this.socket);
      if (!handed) return undefined;
      const unread = Buffer.concat(this.#held ? [this.#held, handed.unread] : [handed.unread]);
      this.#abandon();
      return { fd: handed.fd, unread };
    } finally {
      isHandingOver = false;
    }
  }

  #abandon(): void {
    this.#isClosed = true;
    this.#reading = false;
    this.#held = undefined;
    this.#resume?.();
    this.output.abandon();
  }

  updateHold(): void {
    if (this.#isClosed) return;
    if ((this.#referenced && this.#reading) || this.output.holdsProcess()) this.socket.ref();
    else this.socket.unref();
  }

  readonly #take = (chunk: Buffer): Promise<void> | undefined => {
    if (this.#isClosed) return undefined;
    const isLent = this.#isLent;
    const rest = this.#reading && this.#lastBatch !== batch && !isHandingOver ? this.#deliver(chunk) : chunk;
    if (!rest) return undefined;
    this.#held = isLent ? Buffer.copyBytesFrom(rest) : rest;
    if (this.#reading) setImmediate(this.#catchUp);
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  };

  #deliver(chunk: Buffer): Buffer | undefined {
    this.#lastBatch = batch;
    if (!isCounting) {
      isCounting = true;
      nextTick(countBatch);
    }
    loneReads = loner === this.#id && this.output.recentWrites <= 1 ? loneReads + 1 : 0;
    loner = this.#id;
    this.output.recentWrites = 0;
    if (loneReads % LONE_READS === LONE_READS - 1) this.#owner.foundAlone?.();
    try {
      const rest = this.#owner.received(chunk);
      return this.#isClosed ? undefined : rest;
    } catch (error) {
      // As in node:net, a listener's exception is the program's fault and not the connection's.
      throwLater(error);
      return undefined;
    } finally {
      this.#updateLending();
    }
  }

  #updateLending(): void {
    if (this.#isLent === Boolean(this.#owner.copiesInput)) return;
    this.#isLent = !this.#isLent;
    lendChunks(this.socket, this.#isLent);
  }

  readonly #conclude = (outcome: 'end' | 'closed' | Error): void => {
    if (this.#isClosed) return;
    if (outcome === 'closed' || errorCode(outcome) === 'ECANCELED') return void this.lose(undefined);
    this.#outcome = outcome;
    // This is a microtask, so the tick comes after all that the last chunk has set off. A held chunk has its own turn.
    if (!this.#held) nextTick(this.#catchUp);
  };

  readonly #catchUp = (): void => {
    if (!this.#reading) return;
    const held = this.#held;
    const outcome = this.#outcome;
    if (held) {
      this.#held = undefined;
      this.#held = this.#deliver(held);
      const resume = this.#resume as () => void;
      // The next chunk must wait for the promises that this one has set off.
      if (!this.#held) void resolved.then(() => nextTick(resume));
      if (outcome && !this.#held) setImmediate(this.#catchUp);
    } else if (outcome) {
      this.#outcome = undefined;
      this.#hasEnded = true;
      this.stopReading();
      if (outcome === 'end') this.#owner.inputEnded();
      else this.#owner.lost(outcome);
    }
  };

  /** `null` stands for a peer that left after it had finished, which only a later write would notice. */
  lose(error: Error | undefined | null): void {
    if (this.#isClosed || error === null) return;
    setImmediate(() => {
      if (!this.#isClosed) this.#owner.lost(errorCode(error) === 'ECANCELED' ? undefined : error);
    });
  }
}
