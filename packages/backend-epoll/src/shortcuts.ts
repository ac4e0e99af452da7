import { type Handle, type LoopPort, READABLE } from '@anyloop/core';
import { type PosixSystem, watchInHost } from '@anyloop/posix';

/** Each costs a descriptor, and a turn of its own when the loop is busy. */
const MOST_SHORTCUTS = 4;

/**
 * Has Node's own loop watch a few connections for reading. A lone socket has nothing to be batched with, so asking the
 * epoll set which one is ready would only add a system call to every message.
 */
export class Shortcuts {
  /** How to end each, oldest first. */
  private readonly ends = new Map<Handle, () => void>();

  constructor(
    private readonly system: PosixSystem,
    private readonly port: LoopPort,
    /** Has the set watch a socket again, which includes a call of `close`. */
    private readonly giveBack: (fd: Handle) => void,
  ) {}

  /** Gives whether it has taken `fd` over. */
  open(fd: Handle): boolean {
    const { ends, port } = this;
    // libuv would make a descriptor non-blocking that other processes share.
    if (ends.has(fd) || !this.system.isPlainSocket(fd)) return false;
    // A program that counts its descriptors expects them all back once its connections have closed.
    if (!this.system.isConnection(fd)) return false;
    const deliver = (): void => port.ready(fd, READABLE);
    // Only the set can say what kind of hang-up or error it is.
    const end = watchInHost('epoll', fd, (troubled) => (troubled ? this.giveBack(fd) : port.batch(deliver)));
    if (end === undefined) return false;
    ends.set(fd, end);
    if (ends.size > MOST_SHORTCUTS) this.giveBack(ends.keys().next().value as Handle);
    return true;
  }

  close(fd: Handle): void {
    this.ends.get(fd)?.();
    this.ends.delete(fd);
  }
}
