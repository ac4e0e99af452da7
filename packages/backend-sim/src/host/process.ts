import { type Failure, type Result, WOULD_BLOCK } from '@anyloop/core';
import type { Range } from '../engine/random.js';
import { type Appointment, TICK } from '../engine/scheduler.js';
import type { Subject } from '../engine/timeline.js';
import type { KernelSocket } from '../net/socket.js';
import type { Call } from './faults.js';
import { HandleTable } from './handles.js';
import type { Machine } from './machine.js';

/** How long a process takes to get the CPU. Events gather meanwhile, and a loop that spins still lets time pass. */
export const WAKE_UP: Range = { min: TICK, max: 0.05 };

/**
 * What one loop is to its machine. JavaScript cannot be stopped from outside, so a killed process is starved instead:
 * it gets no more turns, and every call that it still makes would block.
 */
export class Process {
  readonly sockets = new HandleTable<KernelSocket>();

  constructor(readonly machine: Machine) {
    if (machine.processes.size === 0) machine.record('boot', machine.address);
    machine.processes.add(this);
    machine.hasBooted = true;
  }

  get isAlive(): boolean {
    return this.machine.processes.has(this);
  }

  /** Calls into the loop at `time`, unless the process is dead by then. */
  turnAt(time: number, action: () => void): Appointment {
    return this.machine.world.scheduler.turnAt(time, () => {
      if (this.isAlive) action();
    });
  }

  /** As `turnAt`, after a delay drawn from a range. */
  turnAfter(delay: Range, action: () => void): Appointment {
    const { scheduler, random } = this.machine.world;
    return this.turnAt(scheduler.now + random.within(delay), action);
  }

  /** Why `call` cannot go ahead, or 0. */
  obstacle(call: Call): Failure | 0 {
    return this.isAlive ? this.machine.faults.take(call) : WOULD_BLOCK;
  }

  /** Records a call that moves no bytes, and passes its result on. */
  traced(event: string, subject: Subject, result: Result): Result {
    if (result !== WOULD_BLOCK) this.machine.record(event, subject, result < 0 ? result : undefined);
    return result;
  }

  /** Gives `socket` a handle once `setUp` has succeeded. A dead process waits for ever. */
  open(call: Call, socket: KernelSocket, wanted: string, setUp: () => Result): Result | Promise<never> {
    if (!this.isAlive) return new Promise(() => {});
    const failure = this.obstacle(call) || setUp();
    return failure ? this.traced(call, wanted, failure) : this.traced(call, socket, this.sockets.add(socket));
  }

  kill(): void {
    this.machine.processes.delete(this);
    for (const socket of this.sockets.all()) socket.close();
  }
}
