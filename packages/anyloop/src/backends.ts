import { type Backend, backendUnavailable } from '@anyloop/core';

/** The backends that come with anyloop. */
export type BackendName = keyof typeof LOADERS;

/** In the order that `auto` tries them. Each is loaded only when it is tried, to keep start-up short. */
const LOADERS = {
  uring: (): Backend => require('@anyloop/backend-uring').uring,
  epoll: (): Backend => require('@anyloop/backend-epoll').epoll,
  kqueue: (): Backend => require('@anyloop/backend-kqueue').kqueue,
  iocp: (): Backend => require('@anyloop/backend-iocp').iocp,
  poll: (): Backend => require('@anyloop/backend-poll').poll,
  select: (): Backend => require('@anyloop/backend-poll').select,
  node: (): Backend => require('@anyloop/backend-node').node,
};

export const BACKEND_NAMES = Object.keys(LOADERS) as BackendName[];

export function loadBackend(name: BackendName): Backend {
  try {
    return LOADERS[name]();
  } catch (error) {
    throw backendUnavailable(
      name,
      `its package did not load: ${(error as Error).message}`,
      'Reinstall anyloop.',
      error,
    );
  }
}
