// From a request's target to a file, which is always a regular one inside the root, and never a hidden one.
import { realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative } from 'node:path';
import { HttpError } from './http.mjs';

function pathOf(target) {
  try {
    const url = new URL(target.startsWith('/') ? `http://host${target}` : target);
    const path = decodeURIComponent(url.pathname);
    if (!path.includes('\0')) return { url, path };
  } catch {
    // Reported below.
  }
  throw new HttpError(400);
}

/** Whether a name in `path` is hidden, or is `..`. */
const isOffLimits = (path) => /(^|[/\\])\./.test(path);

/** The real path of the file for `target`, where `root` is a real path too. */
export async function locate(root, target) {
  const { url, path } = pathOf(target);
  // Before the disk is asked, whose answer would tell what lies outside.
  if (isOffLimits(path)) throw new HttpError(404);
  // A symbolic link may lead outside too, so why a path could not be followed is not told either.
  const found = await realpath(join(root, path, path.endsWith('/') ? 'index.html' : '')).catch((error) => {
    throw error.code === 'EACCES' ? new HttpError(404) : error;
  });
  const inside = relative(root, found);
  if (isAbsolute(inside) || isOffLimits(inside)) throw new HttpError(404);

  const stats = await stat(found);
  if (stats.isFile()) return found;
  if (!stats.isDirectory() || path.endsWith('/')) throw new HttpError(404);
  throw new HttpError(301, { location: `./${url.pathname.split('/').at(-1)}/${url.search}` });
}
