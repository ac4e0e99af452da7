export { probeTls, type TlsProbe } from './choice.js';
export { startTls } from './start-tls.js';
export type * from './types.js';
