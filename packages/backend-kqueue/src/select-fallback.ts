// On macOS, kqueue never reports the end of a named pipe and refuses /dev/tty, while select copes with both. So such
// descriptors go to a select reactor, which starts on first need. FreeBSD does the same, although it need not, so
// that there is one path to test.
import { fstatSync } from 'node:fs';
import { PollReactor } from '@anyloop/backend-poll';
import { EDGE, FOREIGN, type Handle, type LoopPort, type Reactor, type Result } from '@anyloop/core';
import type { PosixSystem } from '@anyloop/posix';

/** Gives `kqueue` all but the descriptors that it cannot be trusted with. */
export class SelectFallback implements Reactor {
  private select: PollReactor | undefined;
  private readonly selected = new Set<Handle>();

  constructor(
    private readonly kqueue: Reactor,
    private readonly system: PosixSystem,
    private readonly port: LoopPort,
  ) {}

  setInterest(fd: Handle, interest: number): Result {
    if (this.selected.delete(fd)) this.select?.setInterest(fd, 0);
    const mayBePipeOrDevice = interest & FOREIGN || (interest !== 0 && !this.system.isPlainSocket(fd));
    // select cannot be edge-triggered.
    const selected = mayBePipeOrDevice && !(interest & EDGE) && this.trySelect(fd, interest);
    return this.kqueue.setInterest(fd, selected ? 0 : interest);
  }

  close(): void {
    this.select?.close();
  }

  private trySelect(fd: Handle, interest: number): boolean {
    try {
      const stats = fstatSync(fd);
      // kqueue serves an anonymous pipe well. macOS gives those the device number 0.
      if (!(stats.isCharacterDevice() || (stats.isFIFO() && stats.dev !== 0))) return false;
      this.select ??= new PollReactor('kqueue', 'select', this.port);
    } catch {
      // The descriptor is closed, or none is left for select's own pipe. kqueue is then the best there is.
      return false;
    }
    if (this.select.setInterest(fd, interest) < 0) return false;
    this.selected.add(fd);
    return true;
  }
}
