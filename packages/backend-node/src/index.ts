import { type Backend, SEAM_VERSION } from '@anyloop/core';
import { Dispatcher } from './dispatcher.js';
import { createDriver } from './driver.js';

export { wrapDuplex } from './wrap.js';

/** The backend over node:net and node:dgram. It needs no addon, so it runs wherever Node does. */
export const node: Backend = {
  name: 'node',
  seamVersion: SEAM_VERSION,
  open: (port) => createDriver(new Dispatcher(port)),
};
