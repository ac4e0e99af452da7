import timers from 'node:timers';

/** The host's own, taken before a test can fake them. One immediate that never ran would stop a loop for good. */
export const { setImmediate, clearImmediate }: Pick<typeof timers, 'setImmediate' | 'clearImmediate'> = timers;

/** Runs `callback` once the microtasks are done, before any I/O. */
export const nextTick: (callback: () => void) => void = process.nextTick;
