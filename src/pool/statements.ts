import { LRUCache } from 'lru-cache';
import { digest } from '../common/keys.js';
import { ANY_EFFECTS, type Analysis } from '../postgres/statements/analysis.js';
import { mask } from '../postgres/statements/mask.js';
import { mayNameTheTime } from '../postgres/statements/values.js';
import { Shape, type ShapeReport } from './shapes.js';
import { Sightings } from './sightings.js';

export interface Statement {
  readonly analysis: Analysis;
  readonly shape: Shape;
  /** Stands for its text in keys, and for its text with a list of any length. */
  readonly digests?: { readonly whole: string; readonly split: string };
  /** It was not parsed. The analysis is of another of its shape, and right only as to its tables. */
  readonly borrowed?: boolean;
}

const MAX_SHAPES = 1000;
const MAX_STATEMENTS = 5000;
const MAX_CHARACTERS = 8_000_000;
/** A shape with more texts than this has its values written in, and most of them come once. */
const TEXTS_PARSED_AT_ONCE = 64;
const UNMASKABLE = '(a statement whose values cannot be told from the rest)';

/** Each text is parsed once, and the verdict is remembered until the catalog changes. */
export class Statements {
  private readonly byText = new LRUCache<string, Statement>({
    max: MAX_STATEMENTS,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_statement, text) => text.length + 1,
  });
  private readonly shapes = new LRUCache<string, Shape>({
    max: MAX_SHAPES,
    maxSize: MAX_CHARACTERS,
    sizeCalculation: (_shape, text) => text.length + 1,
  });
  private readonly sightings = new Sightings();
  private readonly unknown: Statement = {
    analysis: { ...ANY_EFFECTS, reason: 'The cache has not started.' },
    shape: new Shape(''),
  };
  private analyze: ((text: string) => Analysis) | undefined;
  private context = '';

  /** `context` stands for all else that the meaning of a text depends on. */
  reset(analyze: (text: string) => Analysis, context: string): void {
    this.analyze = analyze;
    this.context = context;
    this.byText.clear();
    for (const shape of this.shapes.values()) shape.parsedTexts = 0;
  }

  get(text: unknown): Statement {
    if (!this.analyze || typeof text !== 'string') return this.unknown;
    const known = this.byText.get(text);
    if (known) return known;

    const masked = mask(text);
    const shape = this.shapeOf(masked ?? UNMASKABLE);
    if (masked && shape.analysis && this.mayBorrow(shape, text)) {
      return { analysis: shape.analysis, shape, borrowed: true };
    }
    const analysis = (shape.analysis = this.analyze(text));
    shape.parsedTexts++;
    const digests = analysis.cacheable && {
      whole: digest(this.context + text),
      split: digest(this.context + analysis.cacheable.split?.identity),
    };
    const statement = { analysis, shape, digests };
    this.byText.set(text, statement);
    return statement;
  }

  reports(): ShapeReport[] {
    return [...this.shapes.values()].flatMap((shape) =>
      shape.analysis?.isSelect ? shape.report() : [],
    );
  }

  /** Values change the verdict only by naming the time, perhaps in escapes, or naming a setting. */
  private mayBorrow({ analysis, parsedTexts }: Shape, text: string): boolean {
    if (parsedTexts < TEXTS_PARSED_AT_ONCE || analysis?.setsSession) return false;
    if (analysis?.cacheable && (mayNameTheTime(text) || text.includes('\\'))) return false;
    return !analysis?.isSelect || !this.sightings.again(text);
  }

  private shapeOf(masked: string): Shape {
    let shape = this.shapes.get(masked);
    if (!shape) this.shapes.set(masked, (shape = new Shape(masked)));
    return shape;
  }
}
