// A journal service. A client sends one entry a line, and gets "ok" once the entry is safe on disk.
// Nothing here knows about the simulator: it only takes a loop.
import { constants } from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { delimited, lines } from 'anyloop';

/** A stream's lines, wherever its chunks happen to end. Unlike `lines`, this refuses a last one that was cut short. */
export const readLines = (socket) => socket.frames(delimited('\n', { maxLength: 64 * 1024 }));

/** Resolves once the record would survive a crash. */
export async function commit(file, record, position) {
  await file.write(record, position);
  await file.sync();
}

const checksum = (entry) => crc32(entry).toString(16).padStart(8, '0');
const recordOf = (entry) => `${checksum(entry)} ${entry}\n`;

/** Reads the entries up to the first damaged record, and cuts the file off there. */
async function recover(file) {
  const content = Buffer.alloc((await file.stat()).size);
  if (content.length > 0) await file.read(content, 0);
  const entries = [];
  let size = 0;
  for (const line of content.toString().split('\n').slice(0, -1)) {
    const entry = line.slice(9);
    if (`${line}\n` !== recordOf(entry)) break;
    entries.push(entry);
    size += Buffer.byteLength(line) + 1;
  }
  await file.truncate(size);
  await file.sync();
  return { entries, size };
}

/** Recovers the journal at `path` and listens on `address`. `parts` lets bugs.mjs swap its own in. */
export async function openJournal(loop, path, address, parts = {}) {
  const steps = { readLines, commit, ...parts };
  const file = await loop.open(path, constants.O_RDWR | constants.O_CREAT);
  await loop.syncDirectory(dirname(path));
  let { entries, size } = await recover(file);
  const listener = await loop.listen(address);

  let lastAppend = Promise.resolve();
  function append(entry) {
    lastAppend = lastAppend.then(async () => {
      const record = Buffer.from(recordOf(entry));
      await steps.commit(file, record, size);
      size += record.length;
      entries.push(entry);
    });
    return lastAppend;
  }

  const serve = () =>
    listener.serve(async (socket) => {
      for await (const entry of steps.readLines(socket)) {
        await append(String(entry));
        await socket.write('ok\n');
      }
    });
  return { entries, address: listener.address, serve };
}

/** Appends the entries one by one. After a failure it reconnects and sends the unconfirmed one again. */
export async function appendAll(loop, address, entries) {
  for (let confirmed = 0; confirmed < entries.length; ) {
    let socket;
    try {
      socket = await loop.connect(address);
      for (; confirmed < entries.length; confirmed++) {
        await socket.write(`${entries[confirmed]}\n`);
        if ((await socket.readFrame(lines())) !== 'ok') break;
      }
      await socket.close();
    } catch (error) {
      if (!['ECONNREFUSED', 'ECONNRESET', 'EPIPE'].includes(error.code)) throw error;
      await socket?.reset();
      await loop.sleep(100);
    }
  }
}
