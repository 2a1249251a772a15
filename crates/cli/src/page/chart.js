// The timeline on a canvas. A frame costs a step for each visible pixel, not for each command.
'use strict';

/**
 * @typedef {object} Slice A command, a wait or a build. Times are nanoseconds.
 * @property {Track} track
 * @property {number} start
 * @property {number} end
 * @property {string} name
 * @property {string} category
 * @property {string} [id] For a command, as in `q2#5`.
 * @property {string} [call]
 * @property {string} [op]
 * @property {string} [error]
 * @property {number} [bytes]
 * @property {Track} [thread] The thread that enqueued it.
 * @property {number} [enqueued]
 * @property {Slice[]} [after]
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {string} note
 * @property {number} row
 * @property {Slice[]} slices In order of time.
 * @property {number[]} ticks When a thread enqueued commands.
 * @property {[number, number][]} [levels] Bytes of memory over time.
 *
 * @typedef {object} Mark A finding on the timeline.
 * @property {number} number
 * @property {string} label
 * @property {string} tone
 * @property {Slice[]} slices Its commands.
 * @property {boolean} hasHost The host is a party to it.
 */

const GUTTER = 170, AXIS = 26, ROW = 46, BAR = 24, MAX_ARROWS = 400, MAX_MARKS = 200;

/** @type {(value: number, step: number, units: string[]) => string} */
function scaled(value, step, units) {
  let unit = 0;
  while (value >= step && unit + 1 < units.length) [value, unit] = [value / step, unit + 1];
  return `${Number(value.toPrecision(4))} ${units[unit]}`;
}
/** @type {(nanos: number) => string} */
const duration = (nanos) => scaled(nanos, 1000, ['ns', 'µs', 'ms', 's']);
/** @type {(bytes: number) => string} */
const size = (bytes) => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

/**
 * The first index from `low` on whose item is not `isBefore`.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} isBefore
 * @param {number} [low]
 * @returns {number}
 */
function bisect(items, isBefore, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(category: string) => string} */
function colourName(category) {
  const own = ['kernel', 'copy', 'fill', 'function', 'wait'].includes(category);
  return own ? category : category === 'build' ? 'function' : 'other';
}

class Chart {
  /**
   * @param {HTMLCanvasElement} canvas It sticks to the top of `scroller`.
   * @param {HTMLElement} scroller
   * @param {(slice: Slice | null) => void} onPoint
   */
  constructor(canvas, scroller, onPoint) {
    Object.assign(this, { canvas, scroller, onPoint, from: 0, to: 1, end: 1, width: 1, query: '' });
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    /** @type {Track[]} */ this.tracks = [];
    /** @type {Mark[]} */ this.marks = [];
    /** @type {Mark | null} */ this.mark = null;
    /** @type {Slice | null} */ this.pinned = null;
    this.listen();
  }

  /** @param {Track[]} tracks @param {number} end @param {Mark[]} marks */
  show(tracks, end, marks) {
    Object.assign(this, { tracks, end, marks, mark: null, pinned: null });
    this.canvas.parentElement.style.height = `${AXIS + Math.max(tracks.length, 1) * ROW}px`;
    this.view(0, end);
  }

  /** Shows a range of time, as far as there is any. @param {number} from @param {number} to */
  view(from, to) {
    const margin = this.end * 0.01;
    const span = Math.min(Math.max(to - from, 10), this.end + 2 * margin);
    const isWhole = span >= this.end;
    this.from = isWhole ? -margin : Math.max(-margin, Math.min(from, this.end + margin - span));
    this.to = isWhole ? this.end + margin : this.from + span;
    this.draw();
  }

  /** @param {number} factor @param {number} [time] What stays in its place. */
  zoom(factor, time = (this.from + this.to) / 2) {
    this.view(time - (time - this.from) * factor, time + (this.to - time) * factor);
  }

  /** Brings slices into view. @param {Slice[]} slices */
  focus(slices) {
    const from = Math.min(...slices.map((it) => it.start));
    const to = Math.max(...slices.map((it) => it.end));
    const top = Math.min(...slices.map((it) => it.track.row)) * ROW;
    const hidden = top < this.scroller.scrollTop || top + AXIS + ROW > this.scroller.scrollTop + this.scroller.clientHeight;
    if (hidden) this.scroller.scrollTop = top;
    const margin = Math.max(to - from, 500);
    this.view(from - margin, to + margin);
  }

  /** @param {number} time @returns {number} */
  x(time) {
    const x = GUTTER + ((time - this.from) / (this.to - this.from)) * (this.width - GUTTER);
    return Math.max(-1e4, Math.min(x, 1e5));
  }

  /** @param {number} x @returns {number} */
  time(x) {
    return this.from + ((x - GUTTER) / (this.width - GUTTER)) * (this.to - this.from);
  }

  /** The middle of a track. @param {Track} track @returns {number} */
  y(track) {
    return AXIS + (track.row + 0.5) * ROW - this.scroller.scrollTop;
  }

  /** @param {MouseEvent} event @returns {Slice | null} */
  under({ offsetX, offsetY }) {
    const track = this.tracks[Math.floor((offsetY - AXIS + this.scroller.scrollTop) / ROW)];
    if (!track || offsetX < GUTTER || offsetY < AXIS) return null;
    for (const reach of [0, 3]) {
      const slice = track.slices[bisect(track.slices, (it) => this.x(it.end) < offsetX - reach)];
      if (slice && this.x(slice.start) <= offsetX + reach) return slice;
    }
    return null;
  }

  listen() {
    const { canvas } = this;
    let dragged = 0;
    canvas.addEventListener('wheel', (event) => {
      if (event.offsetX < GUTTER) return;
      event.preventDefault();
      const shift = this.time(GUTTER + event.deltaX) - this.from;
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.view(this.from + shift, this.to + shift);
      else this.zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.1 : 0.003)), this.time(event.offsetX));
    }, { passive: false });
    canvas.addEventListener('pointerdown', (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', (event) => {
      if (!event.buttons) return this.onPoint(this.under(event) ?? this.pinned);
      const shift = this.from - this.time(GUTTER + event.movementX);
      dragged += Math.abs(event.movementX);
      this.view(this.from + shift, this.to + shift);
    });
    canvas.addEventListener('pointerleave', () => this.onPoint(this.pinned));
    canvas.addEventListener('click', (event) => dragged < 4 && this.pin(this.under(event)));
    canvas.addEventListener('dblclick', () => this.pinned && this.focus([this.pinned]));
    canvas.addEventListener('keydown', (event) => {
      const shift = ((this.to - this.from) / 5) * ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0);
      const factor = { '+': 0.5, '=': 0.5, '-': 2, 0: 1e15 }[event.key];
      if (factor) this.zoom(factor);
      else if (shift) this.view(this.from + shift, this.to + shift);
    });
    this.scroller.addEventListener('scroll', () => this.draw());
    addEventListener('resize', () => this.draw());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
  }

  /** @param {Slice | null} slice */
  pin(slice) {
    this.pinned = slice;
    this.onPoint(slice);
    this.draw();
  }

  /** @param {Slice} slice @returns {boolean} */
  matches(slice) {
    return `${slice.id} ${slice.name} ${slice.call} ${slice.op}`.toLowerCase().includes(this.query);
  }

  draw() {
    const { canvas, pen, scroller } = this;
    const [width, height] = [scroller.clientWidth, scroller.clientHeight];
    const style = getComputedStyle(canvas), colours = new Map();
    /** @type {(name: string) => string} */
    this.colour = (name) => colours.get(name) ?? colours.set(name, style.getPropertyValue(`--${name}`)).get(name);
    this.width = width;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = 'middle';

    const visible = this.tracks.filter((it) => this.y(it) > 0 && this.y(it) < height + ROW);
    for (const track of visible) {
      this.box(track.row % 2 ? 'stripe' : 'panel', 0, this.y(track) - ROW / 2, width, ROW);
      this.text(track.name, 'ink', 12, this.y(track) - (track.note ? 7 : 0), GUTTER - 20, '600 12px');
      this.text(track.note, 'faint', 12, this.y(track) + 8, GUTTER - 20, '11px');
    }
    this.drawAxis(height);
    if (!this.tracks.length) this.text('The program enqueued no command.', 'faint', GUTTER + 12, AXIS + ROW / 2, 400);
    pen.beginPath();
    pen.rect(GUTTER + 1, AXIS, width, height);
    pen.clip();
    const edges = visible.flatMap((it) => this.drawTrack(it)).filter((it) => it.after?.length);
    for (const slice of edges.length > MAX_ARROWS ? [] : edges) this.drawArrows(slice, 'faint');
    if (this.pinned) {
      this.drawArrows(this.pinned, 'ink');
      this.outline(this.pinned, 'ink');
    }
    const others = this.marks.filter((it) => it !== this.mark).slice(0, MAX_MARKS);
    for (const mark of this.mark ? [...others, this.mark] : others) this.drawMark(mark);
  }

  /** @param {string} colour @param {...number} rectangle */
  box(colour, ...rectangle) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(...rectangle);
  }

  /**
   * Writes as much of `text` as fits.
   * @param {string} text @param {string} colour @param {number} x @param {number} y
   * @param {number} room @param {string} [font]
   */
  text(text, colour, x, y, room, font = '12px') {
    const { pen } = this;
    pen.font = `${font} system-ui, sans-serif`;
    let shown = text.slice(0, room / 3);
    while (shown.length > 1 && pen.measureText(shown).width > room) {
      shown = `${shown.slice(0, Math.min(shown.length - 2, shown.length * 0.92))}…`;
    }
    pen.fillStyle = this.colour(colour) || colour;
    pen.fillText(shown, x, y);
  }

  /** @param {number} height */
  drawAxis(height) {
    const rough = Math.max(((this.to - this.from) * 110) / (this.width - GUTTER), 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((it) => it * power >= rough) ?? 10);
    const order = Math.min(3, Math.floor(Math.log10(Math.max(this.to, 1)) / 3));
    const digits = Math.max(0, 3 * order - Math.floor(Math.log10(step)));
    this.box('panel', 0, 0, this.width, AXIS);
    for (let time = Math.ceil(Math.max(this.from, 0) / step) * step; time < this.to; time += step) {
      const x = Math.round(this.x(time));
      this.box('line', x, 6, 1, height);
      const label = `${(time / 1000 ** order).toFixed(digits)} ${['ns', 'µs', 'ms', 's'][order]}`;
      this.text(label, 'faint', x + 5, AXIS / 2, 110, '11px');
    }
    this.box('line', 0, AXIS - 1, this.width, 1);
    this.box('line', GUTTER, 0, 1, height);
  }

  /** @param {Track} track @returns {Slice[]} Those that it drew where there is room for arrows. */
  drawTrack(track) {
    const { pen } = this, { slices, ticks } = track, y = this.y(track), drawn = [];
    if (track.levels) this.drawLevels(track.levels, y);
    pen.strokeStyle = this.colour('other');
    let index = bisect(slices, (it) => it.end < this.from);
    while (index < slices.length && slices[index].start <= this.to) {
      const slice = slices[index], left = Math.max(this.x(slice.start), GUTTER - 4);
      const width = Math.min(this.x(slice.end), this.width + 4) - left;
      const isUnfinished = slice.category === 'unfinished';
      pen.globalAlpha = this.query && !this.matches(slice) ? 0.15 : 1;
      pen.fillStyle = this.colour(slice.error ? 'error' : colourName(slice.category));
      if (width <= 6) pen.fillRect(left, y - BAR / 2, Math.max(width > 3 ? width - 1 : width, 1), BAR);
      else {
        pen.beginPath();
        pen.roundRect(left, y - BAR / 2, width - 1, BAR, 3);
        pen.setLineDash(isUnfinished ? [3, 2] : []);
        if (isUnfinished) pen.stroke();
        else pen.fill();
      }
      const ink = isUnfinished || slice.category === 'wait' ? 'ink' : '#fff';
      if (width > 34) this.text(slice.name, ink, Math.max(left, GUTTER) + 6, y + 0.5, width - 14);
      const covered = this.time(left + Math.max(width, 1));
      const next = bisect(slices, (it) => it.end < covered, index + 1);
      if (next - index < 3) drawn.push(slice);
      index = next;
    }
    pen.setLineDash([]);
    pen.globalAlpha = 1;
    for (index = bisect(ticks, (it) => it < this.from); ticks[index] <= this.to; ) {
      const x = this.x(ticks[index]), covered = this.time(x + 2);
      this.box('faint', x - 0.75, y + BAR / 2 + 1, 1.5, 6);
      index = bisect(ticks, (it) => it < covered, index + 1);
    }
    return drawn;
  }

  /** @param {[number, number][]} levels @param {number} y */
  drawLevels(levels, y) {
    const peak = levels.reduce((most, it) => Math.max(most, it[1]), 1);
    let index = Math.max(bisect(levels, (it) => it[0] < this.from) - 1, 0), level = 0;
    this.pen.globalAlpha = 0.25;
    for (let x = GUTTER; x < this.x(this.end) && x < this.width; x++) {
      let most = level;
      for (const time = this.time(x + 1); levels[index]?.[0] <= time; index++) {
        most = Math.max(most, (level = levels[index][1]));
      }
      this.box('other', x, y + BAR / 2, 1, (-BAR * most) / peak);
    }
    this.pen.globalAlpha = 1;
  }

  /** Draws an arrow from each command that `slice` waits for. @param {Slice} slice @param {string} colour */
  drawArrows(slice, colour) {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = this.colour(colour);
    pen.lineWidth = 1;
    for (const cause of slice.after ?? []) {
      const down = Math.sign(slice.track.row - cause.track.row), edge = (down * BAR) / 2;
      const [x0, y0] = [this.x(cause.end) - 2, this.y(cause.track) + edge];
      const [x1, y1] = [this.x(slice.start) + 2, this.y(slice.track) - edge];
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.bezierCurveTo(x0, y0 + edge, x1, y1 - 1.5 * edge, x1, y1 - 4 * down);
      pen.stroke();
      pen.fill(new Path2D(`M${x1} ${y1}l-3 ${-6 * down}h6z`));
    }
  }

  /** @param {Slice} slice @param {string} colour */
  outline(slice, colour) {
    const { pen } = this, left = this.x(slice.start);
    pen.strokeStyle = this.colour(colour);
    pen.lineWidth = 2;
    pen.beginPath();
    pen.roundRect(left - 2, this.y(slice.track) - BAR / 2 - 2, this.x(slice.end) - left + 3, BAR + 4, 5);
    pen.stroke();
  }

  /** Joins a finding's commands, or its command and the host's thread. @param {Mark} mark */
  drawMark(mark) {
    const { pen } = this, [first, second] = mark.slices;
    if (mark.slices.every((it) => it.end < this.from) || mark.slices.every((it) => it.start > this.to)) return;
    /** @type {(slice: Slice) => number} */
    const middle = (slice) => {
      const [left, right] = [this.x(slice.start), this.x(slice.end)];
      return Math.max(left, Math.min((Math.max(left, GUTTER) + Math.min(right, this.width)) / 2, right));
    };
    pen.globalAlpha = this.mark && this.mark !== mark ? 0.55 : 1;
    for (const slice of mark.slices) this.outline(slice, mark.tone);
    const other = second?.track ?? (mark.hasHost ? first.thread : first.track);
    const down = Math.sign(other.row - first.track.row), edge = BAR / 2 + 2;
    const [x0, y0] = [middle(first), this.y(first.track) + (down || -1) * edge];
    const [x1, y1] = [middle(second ?? first), this.y(other) - (down || 1) * edge];
    const y = down ? (y0 + y1) / 2 : y0 - 4;
    pen.setLineDash([5, 3]);
    pen.stroke(new Path2D(`M${x0} ${y0}V${y}H${x1}V${y1}`));
    pen.setLineDash([]);

    const label = this.mark === mark ? `${mark.number}  ${mark.label}` : `${mark.number}`;
    pen.font = '600 11px system-ui, sans-serif';
    const width = Math.max(pen.measureText(label).width + 14, 18);
    const left = Math.max(GUTTER + 2, Math.min((x0 + x1 - width) / 2, this.width - width - 2));
    const top = Math.max(y - 8, AXIS);
    pen.globalAlpha = 1;
    pen.fillStyle = this.colour(mark.tone);
    pen.beginPath();
    pen.roundRect(left, top, width, 16, 8);
    pen.fill();
    this.text(label, '#fff', left + 7, top + 8.5, 400, '600 11px');
  }
}
