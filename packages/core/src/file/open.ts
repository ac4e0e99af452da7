// The operations on paths.
import type { File } from '../api/file.js';
import type { Engine } from '../engine/engine.js';
import { Operation } from '../engine/operation.js';
import { argumentError, systemError } from '../errors.js';
import type { Result } from '../seam/errno.js';
import type { Done, FileSystem } from '../seam/files.js';
import { checkInteger, checkType } from '../validate.js';
import { OpenFile } from './file.js';
import { filesOf } from './file-system.js';
import { accessOf, flagBits } from './flags.js';

function checkPath(name: string, path: string): void {
  checkType(name, path, 'string');
  if (path.includes('\0')) throw argumentError('ERR_INVALID_ARG_VALUE', name, 'a path without null bytes', path);
}

type Start = (files: FileSystem, done: Done) => void;

function request(engine: Engine, syscall: string, path: string, start: Start): Promise<Result> {
  return new Promise((resolve, reject) =>
    start(filesOf(engine), (result, refusal) =>
      result < 0 ? reject(refusal ?? systemError(result, syscall, { path })) : resolve(result),
    ),
  );
}

async function change(engine: Engine, syscall: string, path: string, start: Start): Promise<void> {
  await new Operation<Result>(engine, syscall, { path }).settleWith(request(engine, syscall, path, start));
}

/** `loop.open`. */
export async function openFile(engine: Engine, path: string, flags: string | number, mode = 0o666): Promise<File> {
  checkPath('path', path);
  const bits = flagBits(flags);
  checkInteger('mode', mode, 0, 0o177777);
  const operation = new Operation<File>(engine, 'open', { path });
  const opening = request(engine, 'open', path, (files, done) => files.open(path, bits, mode, done));
  return operation.settleWith(
    opening.then((handle) => new OpenFile(engine, handle, path, accessOf(bits))),
    (late) => late.close(),
  );
}

/** `loop.rename`. */
export async function rename(engine: Engine, from: string, to: string): Promise<void> {
  checkPath('from', from);
  checkPath('to', to);
  try {
    await change(engine, 'rename', from, (files, done) => files.rename(from, to, done));
  } catch (error) {
    // Either path may be the cause.
    throw Object.assign(error as Error, { message: `${(error as Error).message} -> (${to})`, dest: to });
  }
}

/** `loop.remove`. */
export async function remove(engine: Engine, path: string): Promise<void> {
  checkPath('path', path);
  await change(engine, 'unlink', path, (files, done) => files.remove(path, done));
}

/** `loop.syncDirectory`. */
export async function syncDirectory(engine: Engine, path: string): Promise<void> {
  checkPath('path', path);
  await change(engine, 'fsync', path, (files, done) => files.syncDirectory(path, done));
}
