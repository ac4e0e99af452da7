import type { File } from '@anyloop/core';
import type { Context } from '../../toolkit/context.js';

/** A new file that holds `content`, open for reading and writing. */
export async function fileWith(t: Context, content: Uint8Array | string, name = 'file'): Promise<File> {
  const file = await t.loop.open(t.path(name), 'w+');
  await file.write(content, 0);
  return file;
}

/** All that the file of that name holds, read through a new descriptor. */
export async function contentOf(t: Context, name = 'file'): Promise<Buffer> {
  const file = await t.loop.open(t.path(name), 'r');
  const buffer = Buffer.alloc((await file.stat()).size + 1);
  const count = await file.read(buffer, 0);
  await file.close();
  return buffer.subarray(0, count);
}
