import timers from 'node:timers';

/** The host's own, taken before a test can fake them. One immediate that never ran would stop a loop for good. */
export const { setImmediate, clearImmediate }: Pick<typeof timers, 'setImmediate' | 'clearImmediate'> = timers;
