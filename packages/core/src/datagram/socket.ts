import type { Address, Options } from '../api/common.js';
import type { DatagramOptions, DatagramRead, DatagramReceiveOptions, DatagramSocket, Sender } from '../api/datagram.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, handled } from '../engine/wait.js';
import { argumentError, closedError, formatAddress, orThrow, systemError } from '../errors.js';
import { ReactorWatch, Readiness } from '../readiness/readiness.js';
import type { DatagramSystem } from '../seam/datagrams.js';
import { WOULD_BLOCK } from '../seam/errno.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import { attachedLength, checkKeys, checkLimit, checkReadBuffer, checkType, spellChecker } from '../validate.js';
import { Destinations } from './addresses.js';
import { type Endpoint, Origin } from './endpoint.js';
import { DatagramReader, Read, Receive } from './reader.js';
import { groupFrom, interfaceFrom, SETTING_NAMES, settingsFrom } from './settings.js';
import { blameReceiver, DatagramWriter, isExcused } from './writer.js';

const checkReceiveSpelling = spellChecker(['concurrency', 'onError']);

/** What `loop.bind` gives. */
export class BoundSocket extends LoopResource implements DatagramSocket, Endpoint {
  readonly destinations: Destinations;
  private readonly reader: DatagramReader;
  private readonly writer: DatagramWriter;
  private readonly subscription: ReactorWatch;
  private ownReadiness: Readiness | undefined = undefined;
  private closing: Promise<void> | undefined = undefined;

  constructor(
    engine: Engine,
    readonly calls: DatagramSystem,
    public handle: Handle,
    readonly address: Address,
    remote: Address | undefined,
  ) {
    super(engine);
    this.destinations = new Destinations(address, remote);
    this.reader = new DatagramReader(this);
    this.writer = new DatagramWriter(this);
    this.subscription = new ReactorWatch(handle, (events, failure) => this.ownReadiness?.ready(events, failure));
    engine.setOwner(handle, this);
    this.register();
  }

  get kind(): 'datagram' {
    return 'datagram';
  }

  get sendsHeldByPeers(): number {
    const { writer, destinations } = this;
    return writer.refused.size > 0 && destinations.family === 'path' && !destinations.remote ? writer.size : 0;
  }

  describe(): string {
    return formatAddress(this.address);
  }

  waitingFor(): string[] {
    const { consumer } = this.reader;
    return [...(consumer ? [consumer.syscall] : []), ...(this.writer.size > 0 ? ['send'] : [])];
  }

  send(data: Uint8Array | string, to?: Address, options?: Options): Promise<void> {
    const replyTo = Origin.of(to, this);
    try {
      if (typeof data !== 'string') attachedLength('data', data, 'a string, a Buffer or a Uint8Array');
      admit(options);
      return this.writer.send(data, this.destinationOf(to, replyTo), replyTo, options);
    } catch (error) {
      const rejection = Promise.reject(blameReceiver(error, this, replyTo));
      const lacksAddress = to === undefined && this.destinations.remote === undefined;
      return isExcused(error, replyTo) && !lacksAddress ? handled(rejection) : rejection;
    }
  }

  trySend(data: Uint8Array, to?: Address): number | null {
    attachedLength('data', data);
    const replyTo = Origin.of(to, this);
    const address = this.destinationOf(to, replyTo);
    if (address && 'isName' in address) {
      throw argumentError('ERR_INVALID_ARG_VALUE', 'to', 'an IP address, since trySend cannot wait for a lookup', to);
    }
    const result = this.writer.trySend({ bytes: data, to: address, source: replyTo && Origin.askedBy(replyTo) });
    if (result === WOULD_BLOCK) {
      this.ownReadiness?.wouldBlock(WRITABLE);
      return null;
    }
    if (result > 0) return data.length;
    throw blameReceiver(systemError(result, 'send', address ?? this.destinations.remote), this, replyTo);
  }

  async receive(handler: (data: Buffer, from: Sender) => unknown, options?: DatagramReceiveOptions): Promise<void> {
    checkType('handler', handler, 'function');
    admit(options);
    checkReceiveSpelling('options', options ?? {});
    if (options?.concurrency !== undefined) checkLimit('concurrency', options.concurrency);
    if (options?.onError !== undefined) checkType('onError', options.onError, 'function');
    this.checkReadable('receive');
    await new Receive(this.reader, handler, options).promise;
  }

  read(buffer: Uint8Array, options?: Options): Promise<DatagramRead> {
    try {
      checkReadBuffer(buffer);
      admit(options);
      this.checkReadable('read');
      // Only readiness brings more arrivals, so a loop of these under a flood still gives way after each batch.
      const read = this.reader.takeInto(buffer);
      return read ? Promise.resolve(read) : new Read(this.reader, buffer, options).promise;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  tryRead(buffer: Uint8Array): DatagramRead | null {
    checkReadBuffer(buffer);
    this.checkReadable('read');
    const error = this.reader.fill();
    if (error) throw error;
    const read = this.reader.takeInto(buffer);
    if (read === null) this.ownReadiness?.wouldBlock(READABLE);
    return read;
  }

  setOptions(options: DatagramOptions): void {
    checkKeys('options', options, SETTING_NAMES);
    const settings = settingsFrom(this.engine, this.destinations.family, options);
    this.checkOpen('setsockopt');
    // What was sent before the change leaves with the settings that it was sent under.
    this.writer.flush();
    orThrow(this.calls.configure(this.handle, settings), 'setsockopt', this.address);
  }

  join(group: string, networkInterface?: string): void {
    this.setMembership(true, group, networkInterface);
  }

  leave(group: string, networkInterface?: string): void {
    this.setMembership(false, group, networkInterface);
  }

  close(): Promise<void> {
    if (this.closing) return this.closing;
    const { handle, engine } = this;
    this.handle = -1;
    this.hold();
    this.reader.close();
    this.ownReadiness?.close();
    this.closing = new Promise<void>((resolve) =>
      this.writer.close(() => {
        engine.disown(handle);
        resolve(engine.system.close(handle));
      }),
    ).then(() => {
      this.dropHold();
      this.unregister();
    });
    return this.closing;
  }

  override flushAtExit(): void {
    this.writer.flush();
  }

  readiness(): Readiness {
    this.checkOpen('watch');
    this.ownReadiness ??= new Readiness(this);
    return this.ownReadiness;
  }

  watch(directions: number): void {
    this.engine.interests.set(this.subscription, directions);
  }

  knownEvents(): number {
    return this.reader.arrivals.length > 0 && !this.reader.consumer ? READABLE : 0;
  }

  blockedDirections(): number {
    return (this.reader.consumer ? READABLE : 0) | (this.writer.blocked ? WRITABLE : 0);
  }

  changed(): void {
    if (this.handle < 0) return;
    this.reader.refresh();
    this.ownReadiness?.refresh();
  }

  private destinationOf(to: Address | undefined, replyTo: Origin | undefined): Address | undefined {
    this.checkOpen('send');
    // Whatever a connected socket receives is from its peer, however the kernel spells that.
    return replyTo && this.destinations.remote ? undefined : this.destinations.check(to);
  }

  private setMembership(member: boolean, givenGroup: string, givenInterface: string | undefined): void {
    const syscall = member ? 'addMembership' : 'dropMembership';
    const group = groupFrom(givenGroup);
    const where = givenInterface === undefined ? undefined : interfaceFrom('networkInterface', givenInterface);
    this.engine.require('multicast', syscall);
    this.checkOpen(syscall);
    const { family } = this.destinations;
    // An IPv6 socket hears IPv4 too, so the kernel decides whether it may join such a group.
    if (family === 'path' || (family === 'ipv4' && group.includes(':'))) {
      throw systemError('EAFNOSUPPORT', syscall, this.address, `${group} is not of this socket's address family`);
    }
    orThrow(this.calls.setMembership(this.handle, member, group, where), syscall, this.address);
  }

  private checkOpen(syscall: string): void {
    if (this.handle < 0) throw closedError(syscall, 'socket');
  }

  private checkReadable(syscall: string): void {
    this.checkOpen(syscall);
    const { consumer } = this.reader;
    if (consumer) throw systemError('EBUSY', syscall, undefined, `a ${consumer.syscall} is waiting already`);
  }
}
