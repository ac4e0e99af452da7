import { console as inspectorConsole, type Profiler, Session } from 'node:inspector';

/** Milliseconds between samples. */
export const SAMPLE_INTERVAL = 10;

const BRIDGE = 'anyloop stall reports';

/** V8's sampling profiler on this thread. It sees into built-ins and system calls, which no interrupt does. */
export class SamplingProfiler {
  private readonly session = new Session();

  constructor() {
    this.session.connect();
    try {
      this.call('Profiler.enable');
      this.call('Profiler.setSamplingInterval', { interval: SAMPLE_INTERVAL * 1000 });
      this.call('Profiler.start');
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Gives the samples since the last call, and goes on sampling. */
  take(): Profiler.Profile {
    // A profiler that has stopped walks the whole heap to start again, which would be a stall of its own. A second
    // profile keeps it running meanwhile.
    inspectorConsole.profile(BRIDGE);
    const { profile } = this.call('Profiler.stop') as Profiler.StopReturnType;
    this.call('Profiler.start');
    inspectorConsole.profileEnd(BRIDGE);
    return profile;
  }

  close(): void {
    this.session.disconnect();
  }

  /** A session with its own thread answers before `post` returns. */
  private call(method: string, parameters: object = {}): unknown {
    let answer: { error: Error | null; result?: object } | undefined;
    this.session.post(method, parameters, (error, result) => {
      answer = { error, result };
    });
    if (!answer || answer.error) throw answer?.error ?? new Error(`${method} gave no answer`);
    return answer.result;
  }
}
