import { type Failure, failureOf, type Handle, type Result } from '@anyloop/core';
import type { PosixParts } from '@anyloop/posix';

const TOO_MANY = failureOf('EMFILE');

/**
 * Makes whatever would bring in a descriptor from `limit` on fail with `EMFILE`, as if the process could open no more.
 * Such a socket could never wait, and failing later would lose its data.
 */
export function limitDescriptors({ system, datagrams }: PosixParts, limit: number): void {
  let warned = false;

  function refuse(...opened: Handle[]): Failure {
    for (const fd of opened) system.close(fd);
    // EMFILE alone would send people to raise a ulimit that is not the cause.
    const message = `select cannot watch descriptors from ${limit} on, so they fail with EMFILE. Use the 'poll' backend.`;
    if (!warned) process.emitWarning(message, { code: 'ANYLOOP_SELECT_LIMIT' });
    warned = true;
    return TOO_MANY;
  }

  function opening<Parameters extends unknown[]>(open: (...parameters: Parameters) => Result) {
    return (...parameters: Parameters): Result => {
      const fd = open(...parameters);
      return fd < limit ? fd : refuse(fd);
    };
  }

  function taking<Taken>(take: (fd: number) => Taken) {
    return (fd: number): Taken | Failure => (fd < limit || typeof inspect(fd) === 'number' ? take(fd) : refuse());
  }

  const inspect = system.inspect.bind(system);
  const pair = system.pair.bind(system);
  system.listen = opening(system.listen.bind(system));
  system.accept = opening(system.accept.bind(system));
  system.connect = opening(system.connect.bind(system));
  system.inspect = taking(inspect);
  system.adopt = taking(system.adopt.bind(system));
  system.pair = () => {
    const ends = pair();
    return typeof ends === 'number' || Math.max(...ends) < limit ? ends : refuse(...ends);
  };
  if (datagrams) datagrams.bind = opening(datagrams.bind.bind(datagrams) as (...parameters: unknown[]) => Result);
}
