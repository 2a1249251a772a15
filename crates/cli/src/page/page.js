// The page around the chart. Text from the program only ever becomes a text node.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);
/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
/** Shows control characters, which would otherwise vanish. @type {(text: string) => string} */
const legible = (text) => text.replace(/[\0-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)));

/** @type {(tag: string, className: string, ...children: (Node | string | null | false)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className ? { className } : {});
  made.append(...children.filter(Boolean).map((it) => (typeof it === 'string' ? legible(it) : it)));
  return made;
}

/**
 * @typedef {object} Model
 * @property {Track[]} tracks
 * @property {Map<string, Slice>[]} commands For each runtime, by id.
 * @property {number} end
 */

/** @param {{texts: string[], runtimes: any[]}} timeline As timeline.rs writes it. @returns {Model} */
function unpack(timeline) {
  const texts = timeline.texts.map(legible);
  /** @type {Model} */ const model = { tracks: [], commands: [], end: 1000 };
  /** @type {Slice[]} */ const unfinished = [];
  for (const runtime of timeline.runtimes) {
    const owner = timeline.runtimes.length > 1 ? legible(runtime.name) : '';
    /** @type {(title: string) => Track} */
    const track = (title) => {
      const [name, note = ''] = legible(title).split(' · ');
      return { name, note: owner || note, row: 0, slices: [], ticks: [] };
    };
    const threads = new Map(runtime.threads.map(([id, name]) => [id, track(name)]));
    const queues = new Map(runtime.queues.map(([id, name]) => [id, track(name)]));
    /** @type {Map<string, Slice>} */ const commands = new Map();
    for (const [queue, sequence, enqueued, thread, call, name, after] of runtime.enqueues) {
      if (!queues.has(queue) || !threads.has(thread)) continue;
      const id = `q${queue}#${sequence}`;
      commands.set(id, {
        id, enqueued, track: queues.get(queue), thread: threads.get(thread), start: 0, end: 0,
        name: texts[name], call: texts[call], category: 'unfinished', op: '', error: '', bytes: 0,
        after: after.map(([q, s]) => commands.get(`q${q}#${s}`)).filter(Boolean),
      });
      threads.get(thread).ticks.push(enqueued);
      model.end = Math.max(model.end, enqueued);
    }
    for (const [queue, sequence, start, end, category, op, bytes, error] of runtime.ends) {
      const slice = commands.get(`q${queue}#${sequence}`);
      if (!slice) continue;
      Object.assign(slice, { start, end, bytes, category: texts[category], op: texts[op], error: texts[error] });
      slice.track.slices.push(slice);
      model.end = Math.max(model.end, end);
    }
    for (const [thread, start, end, category, name] of runtime.spans) {
      const track = threads.get(thread);
      track?.slices.push({ track, start, end, category: texts[category], name: texts[name] });
      model.end = Math.max(model.end, end);
    }
    for (const slice of commands.values()) if (slice.category === 'unfinished') unfinished.push(slice);
    const used = new Set([...commands.values()].map((it) => it.track));
    for (const it of threads.values()) model.tracks.push(it);
    for (const it of queues.values()) if (used.has(it)) model.tracks.push(it);
    const peak = runtime.memory.reduce((most, it) => Math.max(most, it[1]), 0);
    if (peak) model.tracks.push({ ...track(`memory · peak ${size(peak)}`), levels: runtime.memory });
    model.commands.push(commands);
  }
  // What never ended has no time, and goes behind the end of the run in the order of its enqueue.
  const width = (model.end * Math.min(0.1 * unfinished.length, 0.5)) / unfinished.length;
  for (const slice of unfinished) {
    [slice.start, slice.end] = [model.end, (model.end += width)];
    slice.track.slices.push(slice);
  }
  model.tracks.forEach((track, row) => (track.row = row));
  return model;
}

/** The commands of a finding, in the first runtime that has them all. @param {any} finding @param {Model} model @returns {Slice[]} */
function locate(finding, model) {
  const sides = finding.sides.filter((side) => side.queue != null && side.sequence != null);
  const lists = model.commands.map((all) => sides.map((side) => all.get(`q${side.queue}#${side.sequence}`)));
  /** @type {(slice: Slice | undefined, index: number) => boolean} */
  const fits = (slice, index) => slice?.call === sides[index].call;
  const slices = lists.find((list) => list.every(fits)) ?? lists.find((list) => list.every(Boolean));
  return [...new Set(slices ?? [])];
}

/** @param {Slice | null} slice */
function describe(slice) {
  const hint = 'Scroll to zoom, drag to move, and point at a command for its details.';
  if (!slice) return byId('detail').replaceChildren(hint);
  const time = slice.category === 'unfinished' ? 'never ended' : `${duration(slice.end - slice.start)} at ${duration(slice.start)}`;
  const after = slice.after?.length && `after ${slice.after.map((it) => it.id).join(', ')}`;
  const facts = [slice.id, slice.call !== 'enqueue' && slice.call, time, after, slice.op, slice.error];
  byId('detail').replaceChildren(element('b', '', slice.name), ['', ...facts.filter(Boolean)].join(' · '));
}

/** @param {any} side @returns {HTMLElement} */
function sideCard(side) {
  const place = side.queue == null ? 'on the host' : `q${side.queue}#${side.sequence ?? '?'} on device ${side.device ?? '?'}`;
  const source = side.source && `${side.source.file}:${side.source.line}  ${side.source.text?.trim() ?? ''}`;
  const caller = side.caller && `called at ${side.caller.file}:${side.caller.line}`;
  const facts = [place, side.queue_label, side.kernel && side.call, caller, side.work_item].filter(Boolean).join(' · ');
  return element('div', '',
    element('p', '', element('b', '', side.kernel ?? side.call ?? (side.queue == null ? 'The host' : 'A command')), ` ${side.action}`),
    element('p', 'note', facts),
    ...[source, side.instruction].map((it) => it && element('p', 'note', element('code', '', it))));
}

/** @param {any} finding @param {number} index @returns {HTMLElement} */
function findingCard(finding, index) {
  /** @type {(label: string, text: Node | string | null) => HTMLElement | null} */
  const note = (label, text) => text && element('p', 'note', element('b', '', `${label} `), text);
  const { bytes } = finding;
  const card = element('article', `panel finding ${finding.severity}`,
    element('h2', '', element('span', 'badge', `${index + 1}`), element('span', 'kind', finding.kind), finding.message),
    finding.sides.length && element('div', 'sides', ...finding.sides.map(sideCard)),
    note('Bytes', bytes && `${bytes.range.start}..${bytes.range.end} of ${bytes.label ?? bytes.memory}`),
    note('Allocated at', bytes?.allocated_at && `${bytes.allocated_at.file}:${bytes.allocated_at.line}`),
    note('Target', finding.targets.join(', ')),
    ...finding.notes.map((it) => note('Note', it)),
    note('Met', finding.count > 1 && `${finding.count} times`),
    note('Help', finding.help),
    note('Replay', finding.replay && element('code', '', finding.replay)));
  card.tabIndex = 0;
  return card;
}

/** @param {Slice[]} slices */
function showTotals(slices) {
  /** @type {Map<string, {count: number, time: number, bytes: number}>} */ const totals = new Map();
  for (const { name, start, end, bytes, category, error } of slices) {
    if (error || !['kernel', 'copy', 'fill', 'function'].includes(category)) continue;
    const total = totals.get(name) ?? totals.set(name, { count: 0, time: 0, bytes: 0 }).get(name);
    [total.count, total.time, total.bytes] = [total.count + 1, total.time + end - start, total.bytes + bytes];
  }
  const rows = [...totals].sort((a, b) => b[1].time - a[1].time).slice(0, 100);
  byId('totals').hidden = !rows.length;
  byId('rows').replaceChildren(...rows.map(([name, { count, time, bytes }]) => {
    const rate = bytes && time && scaled((bytes * 1e9) / time, 1000, ['B/s', 'kB/s', 'MB/s', 'GB/s', 'TB/s']);
    const cells = [name, count.toLocaleString('en'), duration(time), duration(time / count), bytes && size(bytes), rate];
    return element('tr', '', ...cells.map((it) => element('td', '', it)));
  }));
}

/** @param {any} page As mod.rs writes it. */
function showHeader({ program, report, ending }) {
  document.title = `Ironwave: ${program}`;
  byId('mode').textContent = report ? 'check' : 'run';
  byId('program').textContent = legible(program);
  if (!report) return byId('verdict').append(ending);
  const errors = report.findings.filter((it) => it.severity === 'error').length;
  const warnings = report.findings.length - errors;
  const counts = [errors ? counted(errors, 'error') : 'No error', warnings && counted(warnings, 'warning')];
  const verdict = `${counts.filter(Boolean).join(' and ')} in ${counted(report.schedules, 'schedule')}`;
  byId('verdict').append(report.error ? `${verdict}; ${legible(report.error)}` : verdict);
  byId('verdict').className = errors || report.error ? 'error' : 'good';
}

function main() {
  const page = JSON.parse(byId('data').textContent), findings = page.report?.findings ?? [];
  const chart = new Chart(byId('chart'), byId('scroller'), describe), cards = findings.map(findingCard);
  /** @type {Slice[]} */ let slices = [];
  let shown = -1;

  /** @param {number} index */
  function showTimeline(index) {
    const model = unpack(page.timelines[(shown = index)] ?? { texts: [], runtimes: [] });
    /** @type {Mark[]} */
    const marks = findings.map((finding, at) => ({
      number: at + 1, label: finding.kind, tone: finding.severity,
      slices: page.shown_in[at] === index ? locate(finding, model) : [],
      hasHost: finding.sides.some((side) => side.queue == null),
    })).filter((mark) => mark.slices.length);
    slices = model.commands.flatMap((all) => [...all.values()]);
    byId('schedule').value = index;
    showTotals(slices);
    describe(null);
    chart.show(model.tracks, model.end, marks);
    const drawn = marks.map((it) => `; finding ${it.number} at ${it.slices.map((slice) => slice.id).join(' and ')}`);
    byId('chart').ariaLabel = `Timeline of ${counted(slices.length, 'command')}${drawn.join('')}`;
  }

  /** @param {number} index */
  function choose(index) {
    if ((page.shown_in[index] ?? shown) !== shown) showTimeline(page.shown_in[index]);
    cards.forEach((card, at) => card.classList.toggle('chosen', at === index));
    chart.mark = chart.marks.find((it) => it.number === index + 1) ?? null;
    if (chart.mark) chart.focus(chart.mark.slices);
    else chart.draw();
  }

  showHeader(page);
  const legend = { kernel: 'kernel', copy: 'copy', fill: 'fill', function: 'host work', other: 'other', wait: 'host blocked' };
  for (const [colour, name] of Object.entries(legend)) {
    const swatch = element('i', '');
    swatch.style.background = `var(--${colour})`;
    byId('legend').append(element('span', '', swatch, name), ' ');
  }
  page.timelines.forEach((it, index) => byId('schedule').append(new Option(it.label, index)));
  byId('schedule').hidden = !page.report || !page.timelines.length;
  byId('schedule').onchange = (event) => showTimeline(Number(event.target.value));
  byId('in').onclick = () => chart.zoom(0.5);
  byId('out').onclick = () => chart.zoom(2);
  byId('fit').onclick = () => chart.view(0, chart.end);
  byId('search').oninput = (event) => {
    chart.query = event.target.value.toLowerCase();
    chart.draw();
  };
  byId('search').onkeydown = (event) => {
    if (event.key !== 'Enter') return;
    const last = slices.indexOf(chart.pinned);
    const next = slices.find((it, at) => at > last && chart.matches(it)) ?? slices.find((it) => chart.matches(it));
    chart.pin(next ?? null);
    if (next) chart.focus([next]);
  };
  cards.forEach((card, index) => {
    card.onclick = () => {
      choose(index);
      if (chart.mark && getSelection().isCollapsed) byId('scroller').scrollIntoView({ block: 'nearest' });
    };
    card.onkeydown = (event) => event.key === 'Enter' && card.click();
    byId('findings').append(card);
  });
  showTimeline(page.shown_in[0] ?? 0);
  if (findings.length) choose(0);
}

addEventListener('DOMContentLoaded', main);
