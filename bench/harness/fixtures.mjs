// The files that workloads use. They live in the build folder, because the system's temporary one may not be a disk.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPostgres } from '../../test/support/daemons.mjs';
import { BLOCK } from '../programs/jobs.mjs';
import { buildFolder } from './native.mjs';
import { cores, run } from './processes.mjs';

let made;
let files = 0;

/** A folder that is removed when the run ends. */
export function folder() {
  if (!made) {
    mkdirSync(buildFolder, { recursive: true });
    made = mkdtempSync(join(buildFolder, 'run-'));
    process.on('exit', () => rmSync(made, { recursive: true, force: true }));
  }
  return made;
}

/** The path of a new file with this content, already on the disk. */
export function fileOf(content) {
  const path = join(folder(), String(files++));
  writeFileSync(path, content, { flush: true });
  return path;
}

/** Content in which each block begins with its own position, so that a read can be checked. */
export function numberedBlocks(size) {
  const content = Buffer.alloc(size, 'the content of a file. ');
  for (let position = 0; position < size; position += BLOCK) content.writeUInt32LE(position, position);
  return content;
}

/** Drops one file from the page cache. */
export const evict = (path) => run('dd', `if=${path}`, 'iflag=nocache', 'count=0');

/** A throwaway key and certificate for localhost. */
export async function certificate() {
  const [key, cert] = [join(folder(), 'key.pem'), join(folder(), 'cert.pem')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(' ');
  await run('openssl', ...request, '-keyout', key, '-out', cert);
  return { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') };
}

let database;

/** How to reach a PostgreSQL server on the load's core, which lasts until the run ends. */
export async function postgres(secure) {
  database ??= await certificate().then(async (pair) => ({
    ca: pair.cert,
    ...(await startPostgres(pair, ['taskset', '-c', cores.load])),
  }));
  const account = { host: '127.0.0.1', port: database.port, user: 'test', database: 'postgres' };
  return { account, tls: secure && { ca: database.ca, servername: 'localhost' } };
}
