import type { WatchEvent, Watcher, WatchOptions } from '../api/watcher.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { argumentError, systemError, unsupportedError } from '../errors.js';
import { streamBehind } from '../stream/socket.js';
import { checkInteger, checkType, LARGEST_INT } from '../validate.js';
import { DescriptorWatcher, ForeignDescriptor } from './descriptor.js';
import type { Watchable } from './readiness.js';
import { directionsOf, ResourceWatcher } from './watcher.js';

const TRIGGERS: readonly unknown[] = ['level', 'edge', 'oneshot'];

function isWatchable(target: unknown): target is Watchable {
  return target instanceof LoopResource && 'readiness' in target;
}

/** The loop's own resource with that descriptor, or else a stand-in for it. */
function resolveDescriptor(engine: Engine, fd: number, edge: boolean): Watchable {
  checkInteger('fd', fd, 0, LARGEST_INT);
  engine.require('descriptors', 'watch');
  const owner = engine.owners[fd];
  if (isWatchable(owner) && !(owner instanceof ForeignDescriptor)) return owner;

  const info = engine.system.inspect?.(fd) ?? -1;
  if (typeof info === 'number') throw systemError(info, 'watch');
  if (!info.pollable) throw unsupportedError('watch', `descriptor ${fd} is a file or a device that is always ready`);
  if (edge) engine.require('descriptorEdge', 'watch');
  // Otherwise the number was closed and reused behind its watcher's back, and that watcher is dead.
  if (owner instanceof ForeignDescriptor && owner.identity === info.identity && engine.interests.isIntact(fd))
    return owner;
  return new ForeignDescriptor(engine, fd, info.identity);
}

/** `loop.watch`. */
export function watch(
  engine: Engine,
  target: unknown,
  options: WatchOptions,
  handler: (event: WatchEvent) => void,
): Watcher {
  const directions = directionsOf(options);
  const { trigger = 'level' } = options;
  if (!TRIGGERS.includes(trigger)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'trigger', "'level', 'edge' or 'oneshot'", trigger);
  }
  checkType('handler', handler, 'function');
  engine.checkOpen('watch');

  const resource =
    typeof target === 'number'
      ? resolveDescriptor(engine, target, trigger === 'edge')
      : (streamBehind(target) ?? target);
  if (!isWatchable(resource)) {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'target', 'a socket, a listener or a descriptor', target);
  }
  if (resource.readiness().observer) throw systemError('EBUSY', 'watch', undefined, 'it has a watcher already');
  const watcher =
    resource instanceof ForeignDescriptor
      ? new DescriptorWatcher(resource, trigger, handler)
      : new ResourceWatcher(resource, trigger, handler);
  return watcher.start(directions);
}
