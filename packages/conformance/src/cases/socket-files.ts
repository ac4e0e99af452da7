import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Context } from '../toolkit/context.js';
import { type Program, program } from '../toolkit/guests.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

/** Opens a listener, and a datagram socket where there are such, and gives their paths. */
async function openSockets(t: Context, prefix: string): Promise<string[]> {
  const paths = [`${prefix}-stream`, ...(t.capabilities.unixDatagrams ? [`${prefix}-datagram`] : [])];
  for (const [index, path] of paths.entries()) await (index === 0 ? t.loop.listen({ path }) : t.loop.bind({ path }));
  assert.ok(paths.every(existsSync));
  return paths;
}

const ENDINGS = {
  'having nothing left to do'() {},
  'process.exit()': () => process.exit(0),
  'an uncaught error': () => assert.fail('This ends the guest'),
  'being terminated': (t: Context) => t.loop.sleep(600_000),
};

type Ending = keyof typeof ENDINGS;

/** A killed process can remove nothing, and Deno prints a worker's uncaught error among the kit's own output. */
const ONLY_FOR: Partial<Record<Ending, string[]>> = {
  'being terminated': ['worker'],
  'an uncaught error': ['process'],
};

const leaveOpen = program<[string, Ending]>('leave socket files', async (t, [prefix, ending], report) => {
  report(await openSockets(t, prefix));
  await ENDINGS[ending](t);
});

const moveAway = program<[string, string]>('bind in one folder and end in another', async (t, [from, to], report) => {
  process.chdir(from);
  const closed = await t.loop.listen({ path: 'closed' });
  const names = ['closed', ...(await openSockets(t, 'left'))];
  process.chdir(to);
  for (const name of names) writeFileSync(name, 'not ours');
  await closed.close();
  report(names);
});

const getReplaced = program<string>('have socket files replaced', async (t, prefix, report) => {
  const paths = await openSockets(t, prefix);
  for (const path of paths) {
    rmSync(path);
    writeFileSync(path, 'not ours');
  }
  report(paths);
});

async function reportOf<Input>(t: Context, guest: Program<Input>, input: Input): Promise<string[]> {
  const child = t.spawn(guest, input);
  const paths = await child.next<string[]>();
  await child.finished();
  return paths;
}

export const socketFiles = suite(
  'socket files',
  (it) => {
    for (const ending of Object.keys(ENDINGS) as Ending[]) {
      for (const kind of ONLY_FOR[ending] ?? ['process', 'worker']) {
        it(`a ${kind} that ends by ${ending} leaves none`, async (t) => {
          const guest = t[kind === 'process' ? 'spawn' : 'thread'](leaveOpen, [t.path('socket'), ending]);
          const paths = await guest.next<string[]>();
          await (ending === 'being terminated' ? guest.kill() : guest.exited);
          await t.until(() => !paths.some(existsSync));
        });
      }
    }

    it('a relative path is removed from the folder in which it was bound', async (t) => {
      const [from, to] = [t.path('from'), t.path('to')];
      for (const folder of [from, to]) mkdirSync(folder);
      for (const name of await reportOf(t, moveAway, [from, to])) {
        assert.equal(existsSync(`${from}/${name}`), false);
        assert.equal(readFileSync(`${to}/${name}`, 'utf8'), 'not ours');
      }
    });

    it("a file that has replaced a socket's own outlives the process", async (t) => {
      for (const path of await reportOf(t, getReplaced, t.path('socket'))) assert.ok(existsSync(path));
    });
  },
  { needs: POSIX_HOST, guests: true },
);
