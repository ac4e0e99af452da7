import type { Socket } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { orThrow, systemError, unsupportedError } from '../errors.js';
import type { Channel } from '../seam/channel.js';
import { failureOf } from '../seam/errno.js';
import { StreamSocket } from '../stream/socket.js';
import { checkInteger, LARGEST_INT } from '../validate.js';

/** `loop.adopt`. */
export function adopt(engine: Engine, fd: number): Socket {
  checkInteger('fd', fd, 0, LARGEST_INT);
  engine.checkOpen('adopt');
  engine.require('adopt', 'adopt');
  const adopted = engine.driver.proactor.adopt?.(fd);
  if (adopted === failureOf('EBUSY'))
    throw systemError(adopted, 'adopt', undefined, `a loop owns descriptor ${fd} already`);
  if (adopted === failureOf('ENOTSUP')) throw unsupportedError('adopt', `descriptor ${fd} is not a connected stream`);
  const channel = orThrow(adopted, 'adopt') as Channel;
  if (channel.kind === 'tcp') channel.configure({ noDelay: true });
  return new StreamSocket(engine, channel);
}
