// Every workload, as data.
//
//   program, peers       the export of programs/anyloop.mjs that runs, and of each peer's file
//   parameters, prepare  what the programs are given; `prepare` makes files, and options for the load generator
//   load, meter          see loads.mjs and meters.mjs; the meter is CPU per operation unless it is named
//   upstream             the C server that the program connects to
//   targets              the least that a peer's cost divided by ours should be; `c` is C on the same system calls,
//                        and `node` is the Node that anyloop itself runs on, which every workload that it can run must match
//   headline             it is in the manual's table, and perhaps the `README`'s, and is run beside every peer
//   operationsPerCount   how many operations one exchange, or one step of a job, stands for
//   warmUpSlices         more than usual, where operations are so slow that the compiler takes longer to settle
//   also                 further subjects that take part
import { HTTP_REPLY, HTTP_REQUEST, REPLY, REQUEST, TEXT } from '../programs/messages.mjs';
import { certificate, evict, fileOf, folder, numberedBlocks, postgres } from './fixtures.mjs';
import { generator, itself, redisBenchmark } from './loads.mjs';
import { cpu, firstSecond, memory, startUp, systemCalls } from './meters.mjs';

const KiB = 1024;
const MiB = 1024 * KiB;

const runtimes = (program) => ({ node: program, bun: program, deno: program });
const everyone = (program) => ({ ...runtimes(program), 'c-uring': program, 'c-epoll': program });
const inC = { 'c-uring': 'echo', 'c-epoll': 'echo' };

/** A workload whose only peer is Node's own modules. */
const besideNode = (program, peer = program) => ({ program, peers: { node: peer } });

const echo = (connections, program = 'echo') => ({
  program,
  peers: everyone('echo'),
  load: generator({ connections }),
});

/** Load of `depth` fixed requests at a time on each connection. */
const fixed = (connections, request, reply, depth = 1) => ({
  load: generator({ connections }),
  operationsPerCount: depth,
  prepare: () => ({
    load: { request: fileOf(String(request).repeat(depth)), reply: fileOf(String(reply).repeat(depth)) },
  }),
});

const clients = (program, connections, depth = 1) => ({
  ...besideNode(program),
  parameters: { connections, depth },
  upstream: 'echo',
  load: itself,
  operationsPerCount: depth,
});

const udpEcho = (options) => ({
  ...besideNode('udpEcho'),
  peers: { ...runtimes('udpEcho'), 'c-epoll': 'udpEcho' },
  load: generator(options),
  operationsPerCount: options.datagrams,
});

const fileReads = (size, inFlight, fileSize = 64 * MiB) => ({
  ...besideNode('fileReads'),
  parameters: { size, inFlight, fileSize },
  prepare: () => ({ path: fileOf(numberedBlocks(fileSize)) }),
  load: itself,
});

const timers = (program, count) => ({
  ...besideNode(program),
  parameters: { count },
  load: itself,
  operationsPerCount: count,
});

const overTls = (workload) => ({
  ...workload,
  prepare: async () => ({ ...workload.prepare?.(), tls: await certificate() }),
});

/** Much of TLS's cost is the host's OpenSSL, so anyloop runs on Node 26 too. */
const ON_BOTH_NODES = { also: ['uring@26'] };

const tlsEcho = (options, program = 'echoTls') =>
  overTls({ program, peers: { node: program, bun: program }, load: generator(options), ...ON_BOTH_NODES });

const redis = (depth) => ({
  ...besideNode('redis'),
  peers: { node: 'redis', redis: 'itself' },
  load: redisBenchmark(depth),
});

const largeEcho = (program) => ({
  ...echo(24, program),
  load: generator({ connections: 24, size: 48_000 }),
  peers: { ...runtimes('echo'), 'c-epoll': 'echo' },
});

const shortConnections = {
  program: 'echoOnce',
  peers: everyone('echoOnce'),
  load: generator({ connections: 64, reconnect: true }),
};

const sockets = {
  'echo-read': {
    title: 'Echo with `read`, 200 connections',
    ...echo(200, 'echoRead'),
    headline: 'README',
    targets: { c: 0.95, bun: 1.1, node26: 1.55 },
  },
  echo: {
    title: 'Echo with `receive`, 200 connections',
    ...echo(200),
    headline: true,
    targets: { bun: 1, node26: 1.4 },
  },
  'echo-1': {
    title: 'Echo, one connection',
    ...echo(1),
    headline: 'README',
    warmUpSlices: 10,
    targets: { bun: 0.95, node26: 1.05 },
  },
  'client-1': {
    title: 'Client, one connection',
    ...clients('clients', 1),
    peers: { node: 'clients', bun: 'clients' },
    headline: true,
    warmUpSlices: 10,
    targets: { bun: 0.95, node26: 1.05 },
  },
  'short-connections': {
    title: 'Accept, one exchange, close',
    ...shortConnections,
    headline: 'README',
    warmUpSlices: 10,
    targets: { bun: 1.05, node26: 1.35 },
  },
  'echo-48k': {
    title: 'Echo of 48,000 bytes with `read`',
    ...largeEcho('echoRead'),
    parameters: { bufferSize: 64 * KiB },
    headline: 'README',
    targets: { bun: 1.05, node26: 1.6 },
  },
  'echo-48k-receive': { title: 'Echo of 48,000 bytes with `receive`', ...largeEcho('echo'), also: ['bun', 'node26'] },
  'echo-backends': {
    title: 'Echo on the other backends',
    ...echo(200),
    also: ['stall', 'poll', 'select', 'node-backend', 'uring@26', 'epoll@26', 'node26'],
  },
  'echo-iterate': { title: 'Echo with `for await`', ...echo(200), ...besideNode('echoIterate') },
  'echo-watch': { title: 'Echo with `watch` and `tryRead`', ...echo(200, 'echoWatch') },
  'echo-2': { title: 'Echo, two connections', ...echo(2), warmUpSlices: 10 },
  'echo-1k': { title: 'Echo, 1,000 connections', ...echo(1000), also: ['c-uring'] },
  'echo-10k': { title: 'Echo, 10,000 connections', ...echo(10_000), also: ['c-uring'] },
  'echo-1-first': { title: 'Echo, one connection, in the first second', ...echo(1), meter: firstSecond, also: ['bun'] },
  'short-first': {
    title: 'Accept, one exchange, close, in the first second',
    ...shortConnections,
    meter: firstSecond,
    also: ['bun'],
  },
  'echo-mixed': {
    title: 'Echo of 1 to 8 KiB, 256 connections',
    ...besideNode('echo'),
    peers: { ...runtimes('echo'), 'c-epoll': 'echo' },
    load: generator({ connections: 256, 'min-size': KiB, size: 8 * KiB }),
  },
  pipelined: {
    title: 'Pipelined 16-byte replies, 32 deep, 64 connections',
    program: 'pipelined',
    peers: runtimes('pipelined'),
    ...fixed(64, REQUEST, REPLY, 32),
    also: ['bun'],
  },
  strings: { title: 'String replies, 256 connections', ...besideNode('strings'), ...fixed(256, REQUEST, TEXT) },
  broadcast: {
    title: 'Broadcast to 10,000 sockets, per delivery',
    ...besideNode('broadcast'),
    load: generator({ connections: 10_000, broadcast: true }),
  },
  bulk: { title: 'Bulk echo, per MiB', ...besideNode('echo'), load: generator({ connections: 4, size: MiB }) },
  'read-signal': { title: 'Echo with a signal on every read', ...echo(256), ...besideNode('echoWithSignal') },
  'read-timeout': { title: 'Echo with a timeout on every read', ...echo(256), ...besideNode('echoWithTimeout') },
  client: { title: 'Client side, 256 connections', ...clients('clients', 256) },
  'client-short': {
    title: 'Client side: connect, one exchange, close',
    ...clients('shortClients', 64),
    upstream: 'echoOnce',
    warmUpSlices: 10,
  },
  'queued-1k': { title: '1,000 queued writes, per write', ...clients('clients', 1, 1000) },
  'queued-10k': { title: '10,000 queued writes, per write', ...clients('clients', 1, 10_000) },
};

const tls = {
  tls: {
    title: 'TLS echo of 64 bytes, 256 connections',
    ...tlsEcho({ connections: 256 }),
    headline: 'README',
    targets: { bun: 1.05, node26: 1.5 },
  },
  'tls-64k': {
    title: 'TLS echo of 64 KiB with `read`, 32 connections',
    ...tlsEcho({ connections: 32, size: 64 * KiB }),
    program: 'echoReadTls',
    parameters: { bufferSize: 64 * KiB },
    targets: { bun: 1, node26: 1.3 },
  },
  'tls-64k-receive': {
    title: 'TLS echo of 64 KiB with `receive`, 32 connections',
    ...tlsEcho({ connections: 32, size: 64 * KiB }),
    headline: true,
    targets: { bun: 1, node26: 1.3 },
  },
  'tls-1': {
    title: 'TLS echo, one connection',
    ...tlsEcho({ connections: 1 }),
    headline: true,
    warmUpSlices: 10,
    targets: { node26: 1.05 },
  },
  'tls-client': {
    title: 'TLS client, one connection',
    ...overTls(clients('tlsClients', 1)),
    ...ON_BOTH_NODES,
    warmUpSlices: 10,
    targets: { node26: 1.05 },
  },
  'tls-handshakes': {
    title: 'Accept, full TLS handshake, one exchange, close',
    ...tlsEcho({ connections: 16, reconnect: true }, 'echoOnceTls'),
    warmUpSlices: 10,
    targets: { node26: 1.2 },
  },
  'tls-idle-memory': {
    title: 'Memory per idle TLS connection, at 5,000',
    ...tlsEcho({}),
    meter: memory(5000),
    targets: { node: 2, node26: 2 },
  },
};

const datagramsAndFiles = {
  udp: {
    title: 'UDP echo of 1,200 bytes, 4 peers, 16 deep',
    ...udpEcho({ connections: 4, datagrams: 16, size: 1200 }),
    headline: 'README',
    targets: { bun: 1.5, node26: 2.2 },
  },
  'udp-segmented': {
    title: 'UDP echo, from peers that send with GSO',
    ...udpEcho({ connections: 4, datagrams: 16, size: 1200, segmented: true }),
  },
  'udp-mixed': {
    title: 'UDP echo of 32 to 1,400 bytes, 64 peers',
    ...udpEcho({ connections: 64, datagrams: 1, 'min-size': 32, size: 1400 }),
  },
  'send-file': {
    title: '`sendFile` of a cached MiB',
    program: 'sendFile',
    peers: { node: 'sendFile', 'c-epoll': 'sendFile' },
    prepare() {
      const path = fileOf(numberedBlocks(MiB));
      return { path, load: { request: fileOf('?'), reply: path } };
    },
    load: generator({ connections: 8 }),
    also: ['c-epoll'],
  },
  proxy: {
    title: '`pipeTo` proxy, per MiB each way',
    ...besideNode('proxy'),
    upstream: 'echo',
    load: generator({ connections: 4, size: MiB }),
  },
  'file-cached': {
    title: 'Cached 4 KiB reads, 64 in flight',
    ...fileReads(4 * KiB, 64),
    peers: runtimes('fileReads'),
    headline: true,
  },
  // Small reads, so that these two differ in the number in flight and not in how much of the buffers the caches hold.
  'file-1k': { title: 'Cached 64-byte reads, 1,000 in flight', ...fileReads(64, 1000) },
  'file-10k': { title: 'Cached 64-byte reads, 10,000 in flight', ...fileReads(64, 10_000) },
  'file-large': { title: 'Cached 1 MiB reads, 4 in flight', ...fileReads(MiB, 4) },
  'file-cold': {
    title: 'Uncached 4 KiB reads, 64 in flight',
    ...fileReads(4 * KiB, 64, 256 * MiB),
    parameters: { size: 4 * KiB, inFlight: 64, fileSize: 256 * MiB, cold: true },
    beforeSlice: ({ path }) => evict(path),
  },
  'file-sync': {
    title: '4 KiB write and `sync`',
    ...besideNode('durableWrites'),
    prepare: () => ({ folder: folder() }),
    load: itself,
  },
};

/** Node's own program, unchanged, under `anyloop/register`. */
const registered = (title, program, target, workload) => ({
  ...workload,
  title: `${title}, under \`register\``,
  program: 'registered',
  peers: { node: program },
  parameters: { program },
  targets: { node: target },
});

const ecosystem = {
  'register-echo': registered('node:net echo', 'echo', 1.3, echo(200)),
  'register-echo-1': registered('node:net echo, one connection', 'echo', 0.97, echo(1)),
  'register-short': registered('node:net, one exchange for each connection', 'echoOnce', 0.97, shortConnections),
  'register-http': registered('node:http', 'http', 1.2, fixed(64, HTTP_REQUEST, HTTP_REPLY)),
  'register-https': registered('node:https', 'http', 0.97, overTls(fixed(64, HTTP_REQUEST, HTTP_REPLY))),
  'timers-fire': { title: '100,000 timers that fire', ...timers('firingTimers', 100_000) },
  'timers-cancel': { title: '100,000 timers, refreshed and cancelled', ...timers('cancelledTimers', 100_000) },
  duplex: { title: 'Echo through `toDuplex`', ...echo(256), ...besideNode('echoDuplex', 'echo') },
  'duplex-client': { title: 'Pipelined client through `toDuplex`, 16 deep', ...clients('streamClients', 16, 16) },
  http: { title: 'node:http under `attach`', ...besideNode('http'), ...fixed(64, HTTP_REQUEST, HTTP_REPLY) },
  'http-pipelined': {
    title: 'node:http under `attach`, pipelined 16 deep',
    ...besideNode('http'),
    ...fixed(64, HTTP_REQUEST, HTTP_REPLY, 16),
  },
  https: {
    title: 'node:https under `attach`',
    ...overTls({ ...besideNode('http'), ...fixed(64, HTTP_REQUEST, HTTP_REPLY) }),
  },
  redis: { title: 'The Redis example, SET and GET', ...redis(1) },
  'redis-pipelined': { title: 'The Redis example, pipelined 16 deep', ...redis(16) },
};

/** Load of `depth` frames at a time, which get one reply. `length` is that of a frame as it is delivered. */
const batches = (connections, makeFrame, length, depth) => ({
  parameters: { length, depth },
  load: generator({ connections }),
  operationsPerCount: depth,
  prepare: () => ({
    load: { request: fileOf(Buffer.concat(Array(depth).fill(Buffer.from(makeFrame())))), reply: fileOf(REPLY) },
  }),
});

/** Frames of `length` bytes, `depth` at a time on each connection. */
const framed = (connections, length, depth) => {
  const frame = Buffer.alloc(length, 'the body of a frame. ');
  frame.writeUInt32BE(length - 4);
  return {
    ...batches(connections, () => frame, length, depth),
    program: 'frames',
    peers: { 'by-hand': 'frames' },
    targets: { 'by-hand': 1 },
  };
};

const textLines = (connections, length, depth) => ({
  ...batches(connections, () => `${''.padEnd(length, 'a line of text. ')}\n`, length, depth),
  program: 'textLines',
});

const trickle = (length) => ({ program: 'trickle', parameters: { length }, load: itself });

/** The example client beside `pg`. Without a `size` it has one connection, and with one a pool. */
const queries = (secure, size) => ({
  ...besideNode('postgres'),
  parameters: { size, inFlight: size ? 2 * size : 1 },
  prepare: () => postgres(secure),
  load: itself,
  warmUpSlices: 10,
});

const shortLines = textLines(16, 31, 1024);

const protocols = {
  'frames-32': { title: '32-byte frames, 64 deep, 64 connections', ...framed(64, 32, 64) },
  'frames-32-single': { title: '32-byte frames, one at a time, 64 connections', ...framed(64, 32, 1) },
  'frames-4k': { title: '4 KiB frames, 32 deep, 16 connections', ...framed(16, 4 * KiB, 32) },
  'frames-4k-single': { title: '4 KiB frames, one at a time, 64 connections', ...framed(64, 4 * KiB, 1) },
  lines: { title: 'Short lines, beside `readline`', ...shortLines, peers: { node: 'readline' }, targets: { node: 2 } },
  'lines-split2': {
    title: 'Short lines, beside `split2`',
    ...shortLines,
    peers: { node: 'split2' },
    targets: { node: 2 },
  },
  'lines-iterate': {
    title: 'Short lines with `for await`',
    ...shortLines,
    ...besideNode('linesIterate', 'readlineIterate'),
  },
  'line-100k': { title: 'A line of 100,000 bytes', ...textLines(1, 1e5, 1) },
  'line-1m': { title: 'A line of 1,000,000 bytes', ...textLines(1, 1e6, 1) },
  'line-10m': { title: 'A line of 10,000,000 bytes', ...textLines(1, 1e7, 1) },
  'trickle-2k': { title: 'A line of 2,000 bytes in one-byte pieces', ...trickle(2000) },
  'trickle-20k': { title: 'A line of 20,000 bytes in one-byte pieces', ...trickle(20_000) },
  postgres: { title: 'The PostgreSQL example beside `pg`, one connection', ...queries(false) },
  'postgres-tls': { title: 'The PostgreSQL example, one connection, TLS', ...queries(true) },
  'postgres-pool': { title: 'The PostgreSQL example, a pool of 8', ...queries(false, 8) },
  'postgres-pool-tls': { title: 'The PostgreSQL example, a pool of 8, TLS', ...queries(true, 8) },
};

const otherMeters = {
  'idle-memory': {
    title: 'Memory per idle connection, at 15,000',
    program: 'echo',
    peers: runtimes('echo'),
    meter: memory(15_000),
    targets: { node26: 2 },
    headline: true,
  },
  'system-calls': {
    title: 'System calls per round trip, 10,000 connections',
    ...echo(10_000),
    peers: inC,
    also: ['c-uring'],
    meter: systemCalls,
  },
  'start-up': { title: 'Importing anyloop, creating a loop and listening', program: 'importAndListen', meter: startUp },
};

/** Every workload, in the order of the report. */
export const workloads = Object.entries({
  ...sockets,
  ...tls,
  ...datagramsAndFiles,
  ...ecosystem,
  ...protocols,
  ...otherMeters,
}).map(([name, { targets, ...workload }]) => ({
  name,
  meter: cpu,
  ...workload,
  targets: workload.peers?.node ? { ...targets, node: targets?.node ?? 1 } : { ...targets },
}));

/** The names of the subjects that take part in a workload if they can, unless the command line says otherwise. */
export function subjectsOf({ headline, targets, also = [] }) {
  const peers = headline ? ['node26', 'bun', 'deno', 'c-uring', 'c-epoll'] : [];
  return ['uring', 'epoll', 'redis', ...Object.keys(targets), ...peers, ...also];
}
