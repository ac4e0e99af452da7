import { MessageChannel } from 'node:worker_threads';
import {
  type Address,
  ERROR,
  type Failure,
  HANGUP,
  type Handle,
  type LoopPort,
  READABLE,
  type Reactor,
  type Result,
  setImmediate,
} from '@anyloop/core';

/** Something of Node's that has a handle. Its event listeners note what happened and call `wake`; nothing more. */
export abstract class Source {
  readonly handle: Handle;
  abstract readonly local: Address | Failure;
  /** What the loop wants to hear of. */
  interest = 0;
  /** Whether the next batch will visit this source. */
  awake = false;
  protected readonly dispatcher: Dispatcher;

  constructor(dispatcher: Dispatcher) {
    this.dispatcher = dispatcher;
    this.handle = dispatcher.add(this);
  }

  /** The reactor's event bits that hold now. */
  abstract readiness(): number;
  /** Closes what Node holds, and gives the handle up. */
  abstract release(): Promise<void>;
  /** Reports completions, from inside a batch. */
  complete(): void {}

  protected wake(): void {
    this.dispatcher.wake(this);
  }
}

/** The events that a source has for the loop's interest in it. */
function eventsOf(source: Source): number {
  const { interest } = source;
  if (interest === 0) return 0;
  return source.readiness() & (interest | ERROR | (interest & READABLE ? HANGUP : 0));
}

/**
 * Node calls back once per event, and a loop wants batches. This gathers what one turn of Node's own loop brought,
 * and delivers it right after that turn's poll phase, so that the cost of a batch is shared.
 */
export class Dispatcher implements Reactor {
  readonly #port: LoopPort;
  readonly #sources: (Source | undefined)[] = [];
  readonly #freeHandles: Handle[] = [];
  #awake: Source[] = [];
  #scheduled = false;
  #doorbell: MessageChannel | undefined;

  constructor(port: LoopPort) {
    this.#port = port;
  }

  add(source: Source): Handle {
    const handle = this.#freeHandles.pop() ?? this.#sources.length;
    this.#sources[handle] = source;
    return handle;
  }

  get(handle: Handle): Source {
    return this.#sources[handle] as Source;
  }

  remove(source: Source): void {
    source.interest = 0;
    this.#sources[source.handle] = undefined;
    this.#freeHandles.push(source.handle);
  }

  setInterest(handle: Handle, interest: number): Result {
    const source = this.#sources[handle];
    if (!source) return 0;
    source.interest = interest;
    if (eventsOf(source) !== 0) this.wake(source);
    return 0;
  }

  /** Has the next batch visit `source`. */
  wake(source: Source): void {
    this.#enlist(source);
    this.#schedule();
  }

  close(): void {
    this.#doorbell?.port1.close();
  }

  #enlist(source: Source): void {
    if (source.awake) return;
    source.awake = true;
    this.#awake.push(source);
  }

  readonly #schedule = (): void => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#runBatch);
  };

  readonly #runBatch = (): void => {
    this.#scheduled = false;
    this.#port.batch(this.#deliver);
  };

  readonly #deliver = (): void => {
    const sources = this.#awake;
    this.#awake = [];
    for (const source of sources) {
      source.awake = false;
      source.complete();
      const events = eventsOf(source);
      if (events === 0) continue;
      this.#port.ready(source.handle, events);
      if (eventsOf(source) !== 0) this.#enlist(source);
    }
    if (this.#awake.length > 0 && !this.#scheduled) this.#repeat();
  };

  /**
   * Asks for another batch, for what is still ready. A chain of immediates would keep the process alive for an
   * unreferenced watcher, and unreferenced ones do not end Node's sleep. A message does neither wrong.
   */
  #repeat(): void {
    if (!this.#doorbell) {
      this.#doorbell = new MessageChannel();
      this.#doorbell.port1.on('message', this.#schedule).unref();
    }
    this.#doorbell.port2.postMessage(null);
  }
}
