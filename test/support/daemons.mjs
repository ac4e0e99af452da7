// Real servers on loopback, for the tests and the benchmark. Each gives `{ port, stop }`, and ends with this process.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const HOST = '127.0.0.1';

/** For a server that cannot pick a free port itself. */
export async function freePort() {
  const server = createServer();
  await once(server.listen(0, HOST), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Resolves when `child` prints `greeting`, and rejects with its output if it ends first. */
function started(child, greeting) {
  return new Promise((resolve, reject) => {
    let output = '';
    const listen = (data) => {
      output += data;
      if (output.includes(greeting)) resolve();
    };
    child.stdout.on('data', listen);
    child.stderr.on('data', listen);
    child.on('error', reject).on('close', () => reject(new Error(`${child.spawnfile} ended:\n${output}`)));
  });
}

async function start([command, ...args], greeting, options) {
  const child = spawn(command, args, { ...options, env: { ...process.env, LC_ALL: 'C' } });
  const abandon = () => {
    child.kill('SIGQUIT');
    rmSync(options.cwd, { recursive: true, force: true, maxRetries: 3 });
  };
  process.on('exit', abandon);
  await started(child, greeting);
  for (const handle of [child, child.stdout, child.stderr]) handle.unref();
  return async () => {
    child.ref();
    child.kill('SIGINT');
    await once(child, 'exit');
    process.off('exit', abandon);
    abandon();
  };
}

export async function startRedis() {
  const port = await freePort();
  const cwd = mkdtempSync(join(tmpdir(), 'anyloop-redis-'));
  const command = ['redis-server', '--bind', HOST, '--port', `${port}`, '--save', ''];
  return { port, stop: await start(command, 'Ready to accept connections', { cwd }) };
}

/**
 * A new cluster from Debian's `postgresql` package, which offers TLS with this certificate. The user `test` needs no
 * password, and any other must pass SCRAM. `launcher` is a command to run the server under.
 */
export async function startPostgres({ key, cert }, launcher = []) {
  const versions = '/usr/lib/postgresql';
  const bin = join(versions, `${Math.max(...readdirSync(versions).map(Number))}`, 'bin');
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? ['postgres'] : [];
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, ...user])));
  const cwd = mkdtempSync(join(tmpdir(), 'anyloop-postgres-'));
  chownSync(cwd, uid, gid);

  const options = { cwd, uid, gid };
  const cluster = ['-D', 'data', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-sync', '--no-locale'];
  execFileSync(join(bin, 'initdb'), cluster, options);
  const access = `host all test ${HOST}/32 trust\nhost all all ${HOST}/32 scram-sha-256\n`;
  for (const [name, content] of Object.entries({ 'server.key': key, 'server.crt': cert, 'pg_hba.conf': access })) {
    writeFileSync(join(cwd, 'data', name), content, { mode: 0o600 });
    chownSync(join(cwd, 'data', name), uid, gid);
  }
  const port = await freePort();
  const command = [join(bin, 'postgres'), '-D', 'data', '-h', HOST, '-p', `${port}`, '-k', '', '-F', '-c', 'ssl=on'];
  return { port, stop: await start([...launcher, ...command], 'ready to accept connections', options) };
}
