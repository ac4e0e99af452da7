import type { Trigger, WatchEvent, Watcher, WatchOptions } from '../api/watcher.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { argumentError, systemError, unsupportedError } from '../errors.js';
import { streamBehind } from '../stream/socket.js';
import { checkInteger, checkType, LARGEST_INT } from '../validate.js';
import { DescriptorWatcher } from './descriptor.js';
import type { Watchable } from './readiness.js';
import { type BaseWatcher, directionsOf, ResourceWatcher } from './watcher.js';

type Handler = (event: WatchEvent) => void;

const TRIGGERS: readonly unknown[] = ['level', 'edge', 'oneshot'];

function isWatchable(target: unknown): target is Watchable {
  return target instanceof LoopResource && 'readiness' in target;
}

function busyError(): Error {
  return systemError('EBUSY', 'watch', undefined, 'it has a watcher already');
}

function watchResource(target: unknown, trigger: Trigger, handler: Handler): BaseWatcher {
  const resource = streamBehind(target) ?? target;
  if (!isWatchable(resource)) {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'target', 'a socket, a listener or a descriptor', target);
  }
  if (resource.readiness().observer) throw busyError();
  return new ResourceWatcher(resource, trigger, handler);
}

function watchDescriptor(engine: Engine, fd: number, trigger: Trigger, handler: Handler): BaseWatcher {
  checkInteger('fd', fd, 0, LARGEST_INT);
  engine.require('descriptors', 'watch');
  const owner = engine.owners[fd];
  if (isWatchable(owner)) return watchResource(owner, trigger, handler);

  const info = engine.system.inspect?.(fd) ?? -1;
  if (typeof info === 'number') throw systemError(info, 'watch');
  if (!info.pollable) throw unsupportedError('watch', `descriptor ${fd} is a file or a device that is always ready`);
  if (trigger === 'edge') engine.require('descriptorEdge', 'watch');
  // An earlier watcher is dead if the number was closed and reused behind its back. The new one then replaces it.
  if (owner instanceof DescriptorWatcher && owner.identity === info.identity && engine.interests.isIntact(fd)) {
    throw busyError();
  }
  return new DescriptorWatcher(engine, fd, info.identity, trigger, handler);
}

/** `loop.watch`. */
export function watch(engine: Engine, target: unknown, options: WatchOptions, handler: Handler): Watcher {
  const directions = directionsOf(options);
  const { trigger = 'level' } = options;
  if (!TRIGGERS.includes(trigger)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'trigger', "'level', 'edge' or 'oneshot'", trigger);
  }
  checkType('handler', handler, 'function');
  engine.checkOpen('watch');

  const watcher =
    typeof target === 'number'
      ? watchDescriptor(engine, target, trigger, handler)
      : watchResource(target, trigger, handler);
  return watcher.start(directions);
}
