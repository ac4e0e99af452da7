import { AsyncResource } from 'node:async_hooks';

const UNTRACKED = { requireManualDestroy: true };

/** The `AsyncLocalStorage` context of whoever is registering a handler, in which to run it later. */
export function currentContext(): AsyncResource {
  return new AsyncResource('anyloop', UNTRACKED);
}

/** The same, for an object that is its own context. */
export class Context extends AsyncResource {
  constructor() {
    super('anyloop', UNTRACKED);
  }
}
