export { type BufferedWrite, missingInternal, type NodeServer, symbolOf, type WriteCallback } from './internals.js';
export { Link, type LinkOwner } from './link.js';
export { ListenerHandle } from './listener-handle.js';
export { lookupOn } from './lookup.js';
export { Patches } from './patches.js';
export { installRegister } from './register.js';
export { routeSockets } from './routing.js';
export { toAddressInfo } from './status.js';
export { StreamHandle } from './stream-handle.js';
