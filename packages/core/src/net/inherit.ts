import type { InheritOptions, Listener } from '../api/listener.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { argumentError, orThrow, systemError, unsupportedError } from '../errors.js';
import { failureOf } from '../seam/errno.js';
import type { AcceptChannel } from '../seam/proactor.js';
import { splitInitialOptions } from '../stream/options.js';
import { checkInteger, LARGEST_INT } from '../validate.js';
import { checkAccess } from './access.js';
import { StreamListener } from './listener.js';

/** Whoever made the socket has decided these. */
const DECIDED = ['host', 'port', 'path', 'backlog', 'reusePort', 'ipv6Only'];

/** `loop.listen({ fd })`. */
export function inherit(engine: Engine, options: InheritOptions): Promise<Listener> {
  const { fd } = options;
  checkInteger('fd', fd, 0, LARGEST_INT);
  for (const key of DECIDED) {
    const value: unknown = Reflect.get(options, key);
    if (value !== undefined) throw argumentError('ERR_INVALID_ARG_VALUE', key, 'left out when there is an fd', value);
  }
  // The options are checked before the descriptor is taken, although its kind is not known yet.
  const kind = options.acceptDescriptors ? 'path' : 'tcp';
  const [, limits] = splitInitialOptions(engine, kind, options, 'listen');
  checkAccess(engine, 'listen');
  const { proactor } = engine.driver;
  if (!proactor.adoptListener) throw unsupportedError('listen', 'this backend cannot take over a listening descriptor');

  async function open(): Promise<Listener> {
    const adopted = await proactor.adoptListener?.(fd);
    if (adopted === failureOf('EBUSY'))
      throw systemError(adopted, 'listen', undefined, `a loop owns descriptor ${fd} already`);
    if (adopted === failureOf('EINVAL'))
      throw systemError(adopted, 'listen', undefined, `descriptor ${fd} is not a listening stream socket`);
    const channel = orThrow(adopted, 'listen') as AcceptChannel;
    try {
      const [settings] = splitInitialOptions(engine, 'path' in channel.address ? 'path' : 'tcp', options, 'listen');
      return new StreamListener(engine, channel, limits, settings);
    } catch (error) {
      await channel.close();
      throw error;
    }
  }

  return new Operation<Listener>(engine, 'listen').settleWith(open(), (late) => late.close());
}
