import { type ChildProcess, execFileSync, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { localhost } from './certificates.js';
import { HOST } from './network.js';

/** A server program that a test started on loopback. */
export interface Daemon {
  port: number;
  stop(): Promise<void>;
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, HOST), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Resolves when `child` prints `greeting`, and rejects with its output if it ends first. */
function started(child: ChildProcess, greeting: string): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = '';
    const listen = (data: Buffer) => {
      output += data;
      if (output.includes(greeting)) resolve();
    };
    child.stdout?.on('data', listen);
    child.stderr?.on('data', listen);
    child.on('error', reject).on('close', () => reject(new Error(`${child.spawnfile} ended:\n${output}`)));
  });
}

async function start(command: string, args: string[], greeting: string, options: SpawnOptions & { cwd: string }) {
  const child = spawn(command, args, { ...options, env: { ...process.env, LC_ALL: 'C' } });
  await started(child, greeting);
  return async () => {
    child.kill('SIGINT');
    await once(child, 'close');
    rmSync(options.cwd, { recursive: true });
  };
}

export async function startRedis(): Promise<Daemon> {
  const port = await freePort();
  const cwd = mkdtempSync(join(tmpdir(), 'anyloop-redis-'));
  const args = ['--bind', HOST, '--port', `${port}`, '--save', ''];
  return { port, stop: await start('redis-server', args, 'Ready to accept connections', { cwd }) };
}

/** A new cluster from Debian's `postgresql` package, which offers TLS and lets the user `test` in without a password. */
export async function startPostgres(): Promise<Daemon> {
  const versions = '/usr/lib/postgresql';
  const bin = join(versions, `${Math.max(...readdirSync(versions).map(Number))}`, 'bin');
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? ['postgres'] : [];
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, ...user]))) as [number, number];
  const cwd = mkdtempSync(join(tmpdir(), 'anyloop-postgres-'));
  chownSync(cwd, uid, gid);

  const options = { cwd, uid, gid };
  execFileSync(join(bin, 'initdb'), ['-D', 'data', '-U', 'test', '-A', 'trust', '--no-sync', '--no-locale'], options);
  for (const [name, content] of Object.entries({ 'server.key': localhost.key, 'server.crt': localhost.cert })) {
    writeFileSync(join(cwd, 'data', name), content, { mode: 0o600 });
    chownSync(join(cwd, 'data', name), uid, gid);
  }
  const port = await freePort();
  const args = ['-D', 'data', '-h', HOST, '-p', `${port}`, '-k', '', '-F', '-c', 'ssl=on'];
  return { port, stop: await start(join(bin, 'postgres'), args, 'ready to accept connections', options) };
}
