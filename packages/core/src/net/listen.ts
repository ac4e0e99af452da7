import type { Address } from '../api/common.js';
import type { InheritOptions, Listener, ListenOptions } from '../api/listener.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { orThrow, unsupportedError } from '../errors.js';
import { withResolved } from '../resolve.js';
import type { AcceptChannel } from '../seam/proactor.js';
import { SOCKET_OPTION_KEYS, splitInitialOptions } from '../stream/options.js';
import { addressFrom, checkFlag, checkInteger, LARGEST_INT, spellChecker } from '../validate.js';
import { checkAccess } from './access.js';
import { inherit } from './inherit.js';
import { StreamListener } from './listener.js';

const DEFAULT_BACKLOG = 4096;

const checkSpelling = spellChecker([...SOCKET_OPTION_KEYS, 'backlog', 'reusePort', 'ipv6Only']);

/** Checks the options, and gives them as the backend and the listener take them. */
function prepare(engine: Engine, options: ListenOptions) {
  const address = addressFrom('options', options);
  checkSpelling('options', options);
  const { backlog = DEFAULT_BACKLOG, reusePort = false, ipv6Only = false } = options;
  checkInteger('backlog', backlog, 0, LARGEST_INT);
  checkFlag('reusePort', reusePort);
  checkFlag('ipv6Only', ipv6Only);
  checkAccess(engine, 'listen', address);
  if (reusePort) engine.require('reusePort', 'listen');
  if (reusePort && 'path' in address) throw unsupportedError('listen', 'reusePort needs a port');
  const [settings, limits] = splitInitialOptions(engine, 'path' in address ? 'path' : 'tcp', options, 'listen');
  return { address, settings: { ...settings, backlog, reusePort, ipv6Only }, limits };
}

/** Listens on a path or an IP address, if the backend can do that without waiting. */
export function listenAtOnce(engine: Engine, options: ListenOptions): Listener {
  const { address, settings, limits } = prepare(engine, options);
  engine.checkOpen('listen');
  const opening = engine.driver.proactor.listen(address, settings);
  if (!(opening instanceof Promise)) return new StreamListener(engine, orThrow(opening, 'listen', address), limits);
  void opening.then((late) => typeof late === 'object' && late.close());
  throw unsupportedError('listen', `the ${engine.name} backend cannot listen at once`);
}

const hasDescriptor = (options: unknown): options is InheritOptions => (options as InheritOptions)?.fd !== undefined;

/** `loop.listen`. */
export function listen(engine: Engine, options: ListenOptions | InheritOptions): Promise<Listener> {
  if (hasDescriptor(options)) {
    checkSpelling('options', options);
    return inherit(engine, options);
  }
  const { address, settings, limits } = prepare(engine, options);

  async function open(resolved: Address): Promise<Listener> {
    const opening = engine.driver.proactor.listen(resolved, settings);
    return new StreamListener(engine, orThrow<AcceptChannel>(await opening, 'listen', resolved), limits);
  }

  const operation = new Operation<Listener>(engine, 'listen', address);
  withResolved(operation, address, ([first]) => operation.settleWith(open(first), (late) => late.close()));
  return operation.wait.promise;
}
