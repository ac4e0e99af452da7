export { type BufferedWrite, missingInternal, type NodeServer, type WriteCallback } from './internals.js';
export { Link, type LinkOwner } from './link.js';
export { ListenerHandle } from './listener-handle.js';
export { toAddressInfo } from './status.js';
export { StreamHandle } from './stream-handle.js';
