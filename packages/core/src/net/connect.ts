import type { Address, CodedError, InetAddress } from '../api/common.js';
import type { ConnectOptions } from '../api/loop.js';
import type { Socket } from '../api/socket.js';
import { deadline } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { argumentError, systemError } from '../errors.js';
import { isIpLiteral, unmapped, withResolved } from '../resolve.js';
import type { Channel } from '../seam/channel.js';
import { type Failure, failureOf, WOULD_BLOCK } from '../seam/errno.js';
import type { StreamSettings } from '../seam/system.js';
import { type Limits, SOCKET_OPTION_KEYS, splitInitialOptions } from '../stream/options.js';
import { StreamSocket } from '../stream/socket.js';
import { addressFrom, checkInteger, checkKeys, spellChecker } from '../validate.js';
import { checkAccess } from './access.js';
import { hostNames } from './host-names.js';

/** How long one address has before the next is tried beside it, as RFC 8305 recommends. */
const HEAD_START = 250;
/** A Unix listener with a full backlog refuses at once, where a TCP one makes the client wait. */
const BACKLOG_RETRY = 10;
/** Errors that say only that this host lacks one of the two families. */
const NO_ROUTE = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH']);

const checkSpelling = spellChecker([...SOCKET_OPTION_KEYS, 'local']);

const isIpv6 = (address: Address): boolean => 'host' in address && address.host.includes(':');

/** Alternates between the families, starting with the resolver's first choice. */
function interleave(addresses: [Address, ...Address[]]): Address[] {
  const first = addresses.filter((each) => isIpv6(each) === isIpv6(addresses[0]));
  const second = addresses.filter((each) => !first.includes(each));
  return [...first.flatMap((each, index) => [each, ...second.slice(index, index + 1)]), ...second.slice(first.length)];
}

/** Tries addresses one after another, overlapping the slow ones, and keeps the first connection made. */
class Race {
  readonly engine: Engine;
  private untried: Address[] = [];
  /** For each connect that is under way, the function that gives it up. */
  private readonly attempts = new Set<() => void>();
  private readonly errors: CodedError[] = [];
  private readonly next = deadline(() => this.tryNext());

  constructor(
    private readonly operation: Operation<Socket>,
    private readonly settings: StreamSettings,
    private readonly limits: Limits,
    private readonly local: Partial<InetAddress> | undefined,
    private readonly hostName: string | undefined,
  ) {
    this.engine = operation.engine;
    operation.cleanUp = () => {
      this.engine.deadlines.stop(this.next);
      for (const giveUp of this.attempts) giveUp();
    };
  }

  start(addresses: [Address, ...Address[]]): void {
    this.untried = addresses.length === 1 ? addresses : interleave(addresses);
    this.tryNext();
  }

  private tryNext(): void {
    const address = this.untried.shift();
    if (address === undefined) return;
    const { engine, local } = this;
    const from = local && { host: localHostFor(address, local.host), port: local.port ?? 0 };
    const done = (result: Channel | Failure): void => {
      this.attempts.delete(attempt as () => void);
      engine.counters.events++;
      this.concluded(address, result);
    };
    const attempt =
      from && isIpv6(from) !== isIpv6(address)
        ? failureOf('EAFNOSUPPORT')
        : engine.driver.proactor.connect(address, this.settings, from, done);
    if (typeof attempt === 'number') {
      this.concluded(address, attempt);
      return;
    }
    this.attempts.add(attempt);
    if (this.untried.length > 0) engine.deadlines.start(this.next, HEAD_START);
  }

  private concluded(address: Address, result: Channel | Failure): void {
    const { engine } = this;
    if (typeof result !== 'number') {
      engine.counters.connects++;
      const socket = new StreamSocket(engine, result, this.limits);
      if (this.hostName) hostNames.set(socket, this.hostName);
      this.operation.wait.resolve(socket);
    } else if (result === WOULD_BLOCK && 'path' in address) {
      this.untried.push(address);
      engine.deadlines.start(this.next, BACKLOG_RETRY);
    } else {
      this.failed(address, result);
    }
  }

  private failed(address: Address, failure: Failure): void {
    const { errors } = this;
    errors.push(systemError(failure, 'connect', address));
    if (this.untried.length > 0) this.tryNext();
    else if (this.attempts.size === 0) {
      const error = errors.find(({ code }) => !NO_ROUTE.has(code)) ?? (errors[0] as CodedError);
      const others = errors.filter((each) => each !== error);
      this.operation.wait.reject(others.length > 0 ? Object.assign(error, { errors: others }) : error);
    }
  }
}

/** A socket that was accepted on `::` reports an IPv4 address in mapped form, which an IPv4 socket cannot bind. */
function localHostFor(remote: Address, host: string | undefined): string {
  return isIpv6(remote) ? (host ?? '::') : unmapped(host ?? '0.0.0.0');
}

function localFrom(local: Partial<InetAddress>, address: Address): Partial<InetAddress> {
  checkKeys('local', local, ['host', 'port']);
  const { host, port } = local;
  if ('path' in address) throw argumentError('ERR_INVALID_ARG_VALUE', 'local', 'left out when there is a path', local);
  if (host !== undefined && !isIpLiteral(host)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'local.host', 'an IP address', host);
  }
  if (port !== undefined) checkInteger('local.port', port, 0, 65_535);
  return { host, port };
}

/** `loop.connect`. */
export function connect(engine: Engine, options: ConnectOptions): Promise<Socket> {
  const address = addressFrom('options', options);
  checkSpelling('options', options);
  if ('port' in address) checkInteger('port', address.port, 1, 65_535);
  checkAccess(engine, 'connect', address);
  const [settings, limits] = splitInitialOptions(engine, 'path' in address ? 'path' : 'tcp', options, 'connect');
  const local = options.local === undefined ? undefined : localFrom(options.local, address);

  const operation = new Operation<Socket>(engine, 'connect', address, options);
  const hostName = 'host' in address && !isIpLiteral(address.host) ? address.host : undefined;
  const race = new Race(operation, settings, limits, local, hostName);
  withResolved(operation, address, (addresses) => race.start(addresses));
  return operation.wait.promise;
}
