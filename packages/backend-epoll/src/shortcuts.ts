import { type Handle, type LoopPort, READABLE } from '@anyloop/core';
import { HOST_HAS_LIBUV, type PosixSystem, Waker } from '@anyloop/posix';

/** Each costs a descriptor, and a turn of its own when the loop is busy. */
const MOST_SHORTCUTS = 4;

/**
 * Has Node's own loop watch a few sockets for reading. A lone socket has nothing to be batched with, so asking the
 * epoll set which one is ready would only add a system call to every message.
 */
export class Shortcuts {
  /** Oldest first. */
  private readonly wakers = new Map<Handle, Waker>();

  constructor(
    private readonly system: PosixSystem,
    private readonly port: LoopPort,
    /** Has the set watch a socket again, which includes a call of `close`. */
    private readonly giveBack: (fd: Handle) => void,
  ) {}

  /** Gives whether it has taken `fd` over. */
  open(fd: Handle): boolean {
    const { wakers, port } = this;
    // libuv would make a descriptor non-blocking that other processes share.
    if (!HOST_HAS_LIBUV || wakers.has(fd) || !this.system.isPlainSocket(fd)) return false;
    if (wakers.size === MOST_SHORTCUTS) this.giveBack(wakers.keys().next().value as Handle);
    const deliver = (): void => port.ready(fd, READABLE);
    try {
      // Only the set can say what kind of hang-up or error it is.
      const onTrouble = (): void => this.giveBack(fd);
      wakers.set(fd, new Waker('epoll', fd, (stepping) => port.batch(deliver, stepping), onTrouble));
      return true;
    } catch {
      // There is no descriptor to spare.
      return false;
    }
  }

  close(fd: Handle): void {
    this.wakers.get(fd)?.close();
    this.wakers.delete(fd);
  }
}
