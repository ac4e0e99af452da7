export { type ClientTlsOptions, type SecureSocket, type ServerTlsOptions, startTls, type TlsDetails } from 'anyloop';
export { Agent, type AgentOptions } from './agent.js';
export { attach } from './attach.js';
export type { DialOptions } from './dial.js';
export { fromDuplex } from './from-duplex.js';
export type { StreamOptions } from './loop-stream.js';
export { SocketStream, type SocketStreamOptions, toDuplex } from './socket-stream.js';
export { toWebStreams, type WebStreams } from './web-streams.js';
