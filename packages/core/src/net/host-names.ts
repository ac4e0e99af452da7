import type { Socket } from '../api/socket.js';

/** The host name that each socket was connected to, if it was given one. It is what TLS verifies by default. */
export const hostNames: WeakMap<Socket, string> = new WeakMap();
