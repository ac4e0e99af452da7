// The loop's own handles are watched level-triggered, so a steady socket costs no epoll_ctl.
//
// The risk is a foreign descriptor that is closed while a duplicate lives: its registration stays in the set, and can
// no longer be named. So each registration has a tag, which tells it from a later one with the same number, and a
// foreign one is one-shot, so that a lost one fires at most once.
import {
  EDGE,
  ERROR,
  FOREIGN,
  HANGUP,
  type Handle,
  type LoopPort,
  READABLE,
  type Reactor,
  type Result,
  WRITABLE,
} from '@anyloop/core';
import { requireAddon, setupFailed, Waker } from '@anyloop/posix';

interface EpollAddon {
  readonly BATCH_SIZE: number;
  readonly EVENT_WORDS: number;
  open(): Result;
  descriptor(epoll: number): number;
  control(epoll: number, operation: number, fd: number, tag: number, events: number): Result;
  wait(epoll: number, ready: Int32Array): Result;
  close(epoll: number): void;
}

// From <sys/epoll.h>, and the same on every architecture.
const [ADD, DELETE, MODIFY] = [1, 2, 3];
const [EPOLLIN, EPOLLOUT, EPOLLERR, EPOLLHUP, EPOLLRDHUP] = [0x1, 0x4, 0x8, 0x10, 0x2000];
const [EPOLLONESHOT, EPOLLET] = [1 << 30, 1 << 31];

function toEpoll(interest: number): number {
  const mode = interest & EDGE ? EPOLLET : interest & FOREIGN ? EPOLLONESHOT : 0;
  return (interest & READABLE ? EPOLLIN | EPOLLRDHUP : 0) | (interest & WRITABLE ? EPOLLOUT : 0) | mode;
}

function fromEpoll(events: number): number {
  return (
    (events & EPOLLIN ? READABLE : 0) |
    (events & EPOLLOUT ? WRITABLE : 0) |
    (events & (EPOLLHUP | EPOLLRDHUP) ? HANGUP : 0) |
    (events & EPOLLERR ? ERROR : 0)
  );
}

/** An epoll set, watched from Node's own loop. */
export class EpollReactor implements Reactor {
  private readonly addon: EpollAddon;
  private readonly epoll: number;
  private readonly waker: Waker;
  private readonly ready: Int32Array;
  /** By descriptor: the registered events, and how often it has been unregistered. */
  private readonly masks: number[] = [];
  private readonly tags: number[] = [];

  constructor(
    backend: string,
    private readonly port: LoopPort,
  ) {
    this.addon = requireAddon(backend, __dirname, 'epoll');
    this.ready = new Int32Array(this.addon.BATCH_SIZE * this.addon.EVENT_WORDS);
    this.epoll = this.addon.open();
    if (this.epoll < 0) throw setupFailed(backend, 'epoll_create1', this.epoll);
    try {
      this.waker = new Waker(backend, this.addon.descriptor(this.epoll), () => port.batch(this.deliver, true));
    } catch (error) {
      this.addon.close(this.epoll);
      throw error;
    }
  }

  setInterest(fd: Handle, interest: number): Result {
    const tag = this.tags[fd] ?? 0;
    if (interest === 0) {
      this.addon.control(this.epoll, DELETE, fd, tag, 0);
      this.masks[fd] = 0;
      this.tags[fd] = (tag + 1) & 0x3fff_ffff;
      return 0;
    }
    const mask = toEpoll(interest);
    const result = this.addon.control(this.epoll, this.masks[fd] ? MODIFY : ADD, fd, tag, mask);
    if (result < 0) return result;
    this.masks[fd] = mask;
    this.tags[fd] = tag;
    return 0;
  }

  close(): void {
    this.waker.close();
    this.addon.close(this.epoll);
  }

  private readonly deliver = (): void => {
    const { addon, ready, masks, tags } = this;
    const stride = addon.EVENT_WORDS;
    const end = addon.wait(this.epoll, ready) * stride;
    for (let at = 0; at < end; at += stride) {
      const fd = ready[at] as number;
      const tag = ready[at + 1] as number;
      if (tag !== tags[fd]) continue;
      const mask = masks[fd] as number;
      if (mask & EPOLLONESHOT) addon.control(this.epoll, MODIFY, fd, tag, mask);
      this.port.ready(fd, fromEpoll(ready[at + 2] as number));
    }
  };
}
