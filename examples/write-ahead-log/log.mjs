// A write-ahead log. A record whose `append` has resolved survives a crash, as do all before it.
// It is for one process at a time, and reads the whole file into memory when it opens.
//
// On disk a record is a checksum, a length and the bytes. The checksum covers the length, so zeros are no record.
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';

const HEADER_SIZE = 8;
/** The first record, which keeps recovery from cutting down some other file. */
const SIGNATURE = 'anyloop log';

function encode(record) {
  const frame = Buffer.concat([Buffer.alloc(HEADER_SIZE), Buffer.from(record)]);
  frame.writeUInt32LE(frame.length - HEADER_SIZE, 4);
  frame.writeUInt32LE(crc32(frame.subarray(4)), 0);
  return frame;
}

/** The records up to the first that is torn, and where they end. */
function decode(bytes) {
  const records = [];
  let size = 0;
  while (size + HEADER_SIZE <= bytes.length) {
    const end = size + HEADER_SIZE + bytes.readUInt32LE(size + 4);
    if (end > bytes.length || bytes.readUInt32LE(size) !== crc32(bytes.subarray(size + 4, end))) break;
    records.push(bytes.subarray(size + HEADER_SIZE, end));
    size = end;
  }
  return { records, size };
}

/** Makes the log at `path` hold just `records`, in one step. Use it to compact a log that is not open. */
export async function replaceLog(loop, path, records) {
  const draft = await loop.open(`${path}.new`, 'w');
  try {
    await Promise.all([draft.write([SIGNATURE, ...records].map(encode), 0), draft.sync()]);
  } finally {
    await draft.close();
  }
  await loop.rename(`${path}.new`, path);
  await loop.syncDirectory(dirname(path));
}

async function openOrCreate(loop, path) {
  try {
    return await loop.open(path, 'r+');
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    await replaceLog(loop, path, []);
    return loop.open(path, 'r+');
  }
}

/** Reads the records, and cuts off what a crash tore, so that none of it can turn up behind new ones. */
async function recover(loop, file, path) {
  const bytes = Buffer.alloc((await file.stat()).size + 1);
  const { records, size } = decode(bytes.subarray(0, await file.read(bytes, 0)));
  if (String(records.shift()) !== SIGNATURE) throw new Error(`${path} is not a log, and has been left as it is`);
  await Promise.all([file.truncate(size), file.sync()]);
  // The last process may have died between renaming the log and making that durable.
  await loop.syncDirectory(dirname(path));
  return { records, size };
}

/** Opens or creates a log, and gives the records that it holds. */
export async function openLog(loop, path) {
  const file = await openOrCreate(loop, path);
  let { records, size } = await recover(loop, file, path).catch(async (error) => {
    await file.close();
    throw error;
  });
  let failure;

  /** Appends that overlap share their writes and syncs, so do not wait for one before starting the next. */
  async function append(record) {
    // A record behind a gap could never be read back.
    if (failure) throw failure;
    const frame = encode(record);
    const writing = file.write(frame, size).catch((error) => {
      failure = error;
      throw error;
    });
    size += frame.length;
    await Promise.all([writing, file.sync({ dataOnly: true })]);
    // The sync says nothing of a write that had failed just before it, unheard of as yet.
    if (failure) throw failure;
  }

  return { records, append, close: () => file.close() };
}
