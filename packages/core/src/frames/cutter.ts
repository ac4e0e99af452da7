import { Buffer, isAscii } from 'node:buffer';
import type { Framing } from '../api/framing.js';
import { toChunk, viewOf } from '../bytes.js';
import { frameInvalid, frameTooLong, frameTruncated, limitOf } from './limits.js';
import { CR, Lines } from './lines.js';

/** The bytes that frames are cut from, which are those of a socket's inbox. */
export interface Input {
  readonly size: number;
  /** All of the input, as a view that is valid until the input changes. */
  peek(): Buffer;
  skip(length: number): void;
}

/** What is given in place of a frame that has not all arrived, since a frame's value may be anything. */
export const NO_FRAME: unique symbol = Symbol('no frame');

/** With 64 KiB, a stream of 4 KiB frames costs 40% more. */
const LARGEST_BLOCK = 32 * 1024;
/** A longer frame gets a block to itself, because a shared one would end in a long part of the next frame. */
const LARGEST_SHARED = LARGEST_BLOCK / 4;
const NOTHING: Buffer = Buffer.alloc(0);

/**
 * Cuts an input into frames. Those that are there together are copied out together, as one block of which each is a
 * view. The input keeps its own bytes until their frame is taken, so nothing that a user does to a block loses any.
 */
export class Cutter {
  /** A view of the input, and where in it the next frame starts. The other positions count from the same place. */
  private window = NOTHING;
  private position = 0;

  /** The latest framing, and what it has said of an unfinished frame: how much it has seen, and the least length. */
  private framing: Framing<unknown> | undefined = undefined;
  private limit = 0;
  private seen = 0;
  private needed = 0;

  private block = NOTHING;
  private blockStart = 0;
  /** Missing if the block is a single frame. It is kept because reading `block.buffer` is a call into the runtime. */
  private blockMemory: ArrayBufferLike | undefined = undefined;

  /**
   * What a block is for lines: decoding many at once and slicing the text costs a fraction of decoding each. It is
   * empty for a stretch that is not all ASCII, where bytes and characters differ.
   */
  private text = '';
  private textStart = 0;
  private textEnd = 0;
  /** The limit of the latest framing if that is `lines`, and otherwise -1. */
  private longestLine = -1;

  /** How much the next block may hold. After a block was wasted this grows again from nothing, which bounds the waste. */
  private reach = LARGEST_BLOCK;

  constructor(private readonly input: Input) {}

  /** Takes the first frame. If the input is no frame of this kind, it throws and takes nothing. */
  next<T>(framing: Framing<T>, ended: boolean): T | typeof NO_FRAME {
    if (framing !== this.framing) this.turnTo(framing);
    const line = this.longestLine >= 0 ? this.lineFromText() : undefined;
    if (line !== undefined) return line as T;

    const length = this.measure(framing, ended);
    if (length === 0) return NO_FRAME;
    const start = this.position;
    this.advance(length);
    if (this.longestLine < 0) return this.frameAt(start, length, framing);
    if (this.position >= this.textEnd && this.input.size > 0) this.cutText(length);
    return (framing as Framing<unknown> as Lines).decode(this.window, start, start + length) as T;
  }

  /** The front of the input has changed in another way than by `next`. */
  forget(): void {
    this.window = this.block = NOTHING;
    this.position = this.blockStart = this.textEnd = this.reach = 0;
    this.framing = undefined;
    this.text = '';
  }

  /** The input has moved, so the view of it must be made anew. */
  leaveWindow(): void {
    this.window = NOTHING;
  }

  /** The length of the first frame, or 0 if it has not all arrived. */
  private measure(framing: Framing<unknown>, ended: boolean): number {
    const { size } = this.input;
    if (size < this.needed && !ended) return 0;
    if (this.window.length - this.position !== size) this.renewWindow();
    const length = framing.measure(this.window, this.position, this.seen, ended) ?? size + 1;
    if (!(length > 0 && Number.isInteger(length))) throw frameInvalid(length);
    if (length > this.limit) throw frameTooLong(this.limit);
    if (length <= size) return length;
    if (ended) throw frameTruncated(size);
    this.seen = size;
    this.needed = length;
    return 0;
  }

  private turnTo(framing: Framing<unknown>): void {
    this.limit = limitOf(framing.maxLength);
    this.longestLine = framing instanceof Lines ? framing.limit : -1;
    this.framing = framing;
    this.seen = this.needed = 0;
  }

  private advance(length: number): void {
    this.position += length;
    this.input.skip(length);
    this.seen = this.needed = 0;
  }

  /** The input has grown or moved. */
  private renewWindow(): void {
    this.window = this.input.peek();
    this.blockStart -= this.position;
    this.textStart -= this.position;
    this.textEnd -= this.position;
    this.position = 0;
  }

  private frameAt<T>(start: number, length: number, framing: Framing<T>): T {
    // A block that a user has detached has no length, so it is replaced here too.
    if (start + length > this.blockStart + this.block.length) this.cutBlock(start, length);
    const { block, blockMemory } = this;
    const offset = start - this.blockStart;
    if (framing.decode !== undefined) return framing.decode(block, offset, offset + length);
    return (blockMemory === undefined ? block : viewOf(blockMemory, offset, length)) as T;
  }

  private cutBlock(start: number, frameLength: number): void {
    if (this.block !== NOTHING && this.block.length === 0) this.reach = 0;
    const length = Math.max(frameLength, Math.min(this.window.length - start, this.nextReach(frameLength)));
    this.block = toChunk(this.window, start, length);
    this.blockStart = start;
    this.blockMemory = length > frameLength ? this.block.buffer : undefined;
  }

  private lineFromText(): string | undefined {
    const { text } = this;
    const start = this.position - this.textStart;
    const end = this.seen > 0 ? -1 : text.indexOf('\n', start);
    if (end < 0 || end - start > this.longestLine) return undefined;
    this.advance(end + 1 - start);
    return text.slice(start, end > start && text.charCodeAt(end - 1) === CR ? end - 1 : end);
  }

  /** Decodes what follows the line that was just taken. */
  private cutText(lineLength: number): void {
    const start = this.position;
    const bytes = this.window.subarray(start, start + this.nextReach(lineLength));
    this.text = isAscii(bytes) ? bytes.toString('latin1') : '';
    this.textStart = start;
    this.textEnd = start + bytes.length;
  }

  private nextReach(frameLength: number): number {
    const { reach } = this;
    this.reach = Math.min(2 * Math.max(frameLength, reach), LARGEST_BLOCK);
    return frameLength > LARGEST_SHARED ? 0 : reach;
  }
}
