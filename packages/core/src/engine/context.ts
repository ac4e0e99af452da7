import { AsyncResource } from 'node:async_hooks';

const DESTROYED_BY_OWNER = { requireManualDestroy: true };

/**
 * The `AsyncLocalStorage` context of whoever is registering a handler, in which to run it later. Call `emitDestroy`
 * once no handler will run in it again, because tools built on async_hooks keep an entry for it until then.
 */
export class Context extends AsyncResource {
  constructor() {
    super('anyloop', DESTROYED_BY_OWNER);
  }
}
