import {
  type AcceptChannel,
  type AcceptEvents,
  type Address,
  type Awaitable,
  type Channel,
  type Connected,
  type Failure,
  type Handle,
  type InetAddress,
  type ListenSettings,
  type LoopPort,
  type Proactor,
  READABLE,
  type StreamKind,
  type StreamSettings,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import type { Process } from '../process.js';
import type { SimSystem } from '../system.js';
import { type ProactorParts, SimChannel } from './channel.js';
import { Completions } from './completions.js';
import { KernelWork } from './kernel-work.js';

const kindOf = (address: Address): StreamKind => ('path' in address ? 'path' : 'tcp');

/** A listener with one accept at a time in the kernel, which may still complete after it was stopped. */
class SimAcceptChannel implements AcceptChannel {
  events!: AcceptEvents;
  readonly address: Address;
  readonly #parts: ProactorParts;
  readonly #kernel: KernelWork;
  #wantsClients = false;
  #isCompleting = false;
  #isClosed = false;

  constructor(
    parts: ProactorParts,
    readonly handle: Handle,
  ) {
    this.#parts = parts;
    this.address = parts.system.localAddress(handle) as Address;
    this.#kernel = new KernelWork(parts.process, handle, () => this.#work());
  }

  startAccepting(): void {
    this.#wantsClients = true;
    if (!this.#isCompleting) this.#kernel.request();
  }

  stopAccepting(): void {
    this.#wantsClients = false;
    this.#kernel.rest();
  }

  close(): void {
    this.#isClosed = true;
    this.stopAccepting();
    this.#parts.system.close(this.handle);
  }

  #work(): void {
    const { system, completions } = this.#parts;
    const result = this.#kernel.isReady(READABLE) ? system.accept(this.handle) : WOULD_BLOCK;
    if (result === WOULD_BLOCK) return;
    this.#kernel.rest();
    this.#isCompleting = true;
    completions.post(() => {
      this.#isCompleting = false;
      if (!this.#isClosed) {
        this.events.accepted(result < 0 ? result : new SimChannel(this.#parts, result, kindOf(this.address)));
        if (this.#wantsClients) this.startAccepting();
      } else if (result >= 0) {
        system.resetOnClose(result);
        system.close(result);
      }
    });
  }
}

/** The simulated kernel's streams and listeners in completion style. */
export class SimProactor implements Proactor {
  readonly #parts: ProactorParts;

  constructor(process: Process, system: SimSystem, port: LoopPort) {
    this.#parts = { process, system, completions: new Completions(process, port) };
  }

  listen(address: Address, settings: ListenSettings): Awaitable<AcceptChannel | Failure> {
    const finish = (result: number) => (result < 0 ? result : new SimAcceptChannel(this.#parts, result));
    const opening = this.#parts.system.listen(address, settings);
    return typeof opening === 'number' ? finish(opening) : opening.then(finish);
  }

  connect(
    address: Address,
    settings: StreamSettings,
    local: InetAddress | undefined,
    done: Connected,
  ): (() => void) | Failure {
    const { process, system, completions } = this.#parts;
    const handle = system.connect(address, settings, local);
    if (handle < 0) return handle;
    let isAbandoned = false;
    const kernel = new KernelWork(process, handle, () => {
      const result = kernel.isReady(WRITABLE) ? system.connectResult(handle) : WOULD_BLOCK;
      if (result === WOULD_BLOCK) return;
      kernel.rest();
      completions.post(() => {
        if (isAbandoned) return;
        if (result < 0) system.close(handle);
        done(result < 0 ? result : new SimChannel(this.#parts, handle, kindOf(address)));
      });
    });
    kernel.request();
    return () => {
      isAbandoned = true;
      kernel.rest();
      system.close(handle);
    };
  }

  pair(): [Channel, Channel] {
    const [one, other] = this.#parts.system.pair();
    return [new SimChannel(this.#parts, one, 'path'), new SimChannel(this.#parts, other, 'path')];
  }
}
