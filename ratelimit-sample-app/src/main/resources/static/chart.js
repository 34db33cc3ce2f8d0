// Draws each lane's requests on one shared time axis: admitted ones stacked above the line, refused ones below it.

import { WINDOW } from './pattern.js';

const SPAN = 20_000;
const COLUMN = 250;
const MIDDLE = 50;
const MARK = 12;

function shape(name, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', name);
  Object.entries(attributes).forEach(([attribute, value]) => element.setAttribute(attribute, value));
  return element;
}

export class Chart {
  #lanes;
  #axis;
  #marks = [];
  #origin = null;
  #pending = false;

  constructor(lanes, axis) {
    this.#lanes = lanes;
    this.#axis = axis;
    this.#draw();
  }

  /** Adds a request that was 'admitted', 'queued' or 'refused' at a time in epoch milliseconds. */
  add(lane, time, outcome) {
    this.#origin ??= time - time % COLUMN - COLUMN;
    this.#marks.push({ lane, time, outcome });
    if (!this.#pending) {
      this.#pending = true;
      requestAnimationFrame(() => this.#draw());
    }
  }

  clear() {
    this.#marks = [];
    this.#origin = null;
    this.#draw();
  }

  // The view follows the last request and not the clock, so that a picture stays for as long as one wants to read it.
  #draw() {
    this.#pending = false;
    const origin = this.#origin ?? 0;
    const last = Math.max(origin, ...this.#marks.map(mark => mark.time));
    const start = Math.max(origin, last - last % COLUMN + COLUMN - SPAN);
    const x = time => `${100 * (time - start) / SPAN}%`;
    this.#marks = this.#marks.filter(mark => mark.time >= start);

    for (const lane of this.#lanes) {
      const windows = 'windows' in lane.dataset && this.#origin !== null ? everyWindow(start, 0) : [];
      lane.querySelector('svg').replaceChildren(
        shape('line', { x1: 0, x2: '100%', y1: MIDDLE, y2: MIDDLE }),
        ...windows.map(time => shape('line', { class: 'window', x1: x(time), x2: x(time), y1: 4, y2: 2 * MIDDLE - 4 })),
        ...stack(this.#marks.filter(mark => mark.lane === lane), x));
    }
    this.#axis.replaceChildren(...everyWindow(start, origin).map(time => {
      const label = shape('text', { x: x(time), y: 14 });
      label.textContent = `${(time - origin) / 1000} s`;
      return label;
    }));
  }
}

/** Returns the times in view that lie a whole number of windows after an origin. */
function everyWindow(start, origin) {
  const times = [];
  for (let time = origin + Math.ceil((start - origin) / WINDOW) * WINDOW; time <= start + SPAN; time += WINDOW) {
    times.push(time);
  }
  return times;
}

/** Stacks the marks of each column. They get thinner as a stack grows, so that one is plain to see and many fit. */
function stack(marks, x) {
  const stacks = Map.groupBy(marks, mark => `${Math.floor(mark.time / COLUMN)} ${mark.outcome === 'refused'}`);
  return [...stacks.values()].flatMap(column => {
    const step = Math.min(MARK / Math.sqrt(column.length), (MIDDLE - 6) / column.length);
    return column.map(({ time, outcome }, level) => shape('rect', {
      class: outcome,
      x: x(time - time % COLUMN + COLUMN / 10),
      y: outcome === 'refused' ? MIDDLE + 2 + level * step : MIDDLE - 1 - (level + 1) * step,
      width: `${80 * COLUMN / SPAN}%`,
      height: Math.max(step - 1, step / 2),
      rx: 1.5,
    }));
  });
}
