/** Something that follows a stream for as long as it is open and connected, such as a timeout or a pipe into it. */
export interface Monitor {
  /** Whether the stream must receive for it although no read is waiting. */
  readonly needsInput?: boolean;
  /** Bytes have been received, or sent. */
  moved?(isInput: boolean): void;
  /** The inbox has filled or emptied, or the input has ended. */
  inputChanged?(): void;
  /** The socket has started to close, or the connection is lost. The stream has let go of the monitor already. */
  stop(): void;
}
