// Has the conformance kit run its stream cases over TLS. The kit's child processes and workers load this too.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

// Under Wine, one-copy.cjs must see this, and it does not see imports.
const { startTls } = createRequire(import.meta.url)('anyloop');
const { root, good } = JSON.parse(readFileSync(process.env.TEST_PKI, 'utf8'));
const settings = { client: { ca: root, servername: 'localhost' }, server: { isServer: true, ...good } };

export const backend = process.env.TEST_BACKEND;
export const layer = (socket, side) => startTls(socket, settings[side]);
