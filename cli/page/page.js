"use strict";
// Names come from the model, so they only ever become text nodes and tooltips, never markup.
const plan = JSON.parse(document.getElementById("data").textContent);
const { steps, nodes } = plan;

const byId = (id) => document.getElementById(id);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const percent = (part, whole) => `${whole > 0 ? Math.min((100 * part) / whole, 100) : 0}%`;
const digits = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const time = (ms) => (ms >= 1 ? `${digits(ms)} ms` : `${digits(1e3 * ms)} \u00b5s`);
const size = (bytes) => (bytes >= 1e6 ? `${digits(bytes / 1e6)} MB` : `${digits(bytes / 1e3)} kB`);
const shape = (sizes) => sizes.join("\u00d7");

const totalMs = sum(steps, (step) => step.ms);
const longestMs = steps.reduce((most, step) => Math.max(most, step.ms), 0);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function drawTotals() {
  const floorMs = sum(steps, (step) => step.floor_ms);
  const fused = steps.filter((step) => step.calls?.length > 1);
  const totals = {
    Device: `${plan.device} (${plan.isa})`,
    Threads: plan.threads,
    "Median run": time(plan.median_ms),
    Floor: floorMs > 0 ? time(floorMs) : "unknown",
    Nodes: nodes.filter((node) => node.operation !== "input").length,
    Steps: `${steps.length}, of which ${fused.length} fused`,
    Weights: size(plan.weight_bytes),
    Arena: `${size(plan.arena_bytes)} for ${size(plan.live_bytes)} live`,
  };
  document.title = byId("model").textContent = plan.model;
  byId("time-key").hidden = floorMs === 0;
  for (const [term, value] of Object.entries(totals)) {
    byId("totals").append(make("div", "", make("dt", "", term), make("dd", "", value)));
  }
}

const msOf = (some) => sum(some, (step) => step.ms);
const shareOf = (some) => msOf(some) / (totalMs || 1);
const shareText = (some) => `${(100 * shareOf(some)).toFixed(shareOf(some) < 0.1 ? 1 : 0)}%`;
const slowestFirst = (some) => [...some].sort((a, b) => b.ms - a.ms);
const stepLink = (step) => Object.assign(make("a", "", `step ${steps.indexOf(step)}`),
  { href: `#step-${steps.indexOf(step)}` });

const isFloat = (step) => ["f32", "f16", "bf16"].includes(step.precision);
const isQuantized = steps.some((step) => step.precision === "int8" && step.multiply_adds > 0);
const isOnGpu = /^(cuda|opencl)/.test(plan.device);
const isPlain = (step) => step.kernel.includes("reference");
const isOnHost = (step) => isOnGpu && step.kernel.startsWith("cpu");
const isCopy = (step) => step.kernel.split(" + ").every((kernel) => kernel.startsWith("copy"));
const isNearFloor = (step) => step.floor_ms > step.ms / 2;

function drawPrecisions() {
  const groups = [...new Set(steps.map((step) => step.precision))]
    .map((precision) => steps.filter((step) => step.precision === precision));
  for (const group of groups.sort((a, b) => msOf(b) - msOf(a))) {
    byId("precisions").append(make("div", "", make("b", "", group[0].precision),
      styled(make("i", ""), { width: percent(msOf(group), totalMs) }),
      make("span", "", `${shareText(group)} in ${group.length} step${group.length > 1 ? "s" : ""}`)));
  }
}

// What holds a step back. The first that applies counts.
function causeOf(step) {
  if (isPlain(step)) return "runs in plain loops";
  if (isOnHost(step)) return "runs on the CPU";
  if (isCopy(step)) return "only moves data";
  if (isQuantized && isFloat(step)) return "stays in float";
  if (step.multiply_adds === 0) return "bound by memory";
  if (step.floor_ms === 0) return `${digits(step.multiply_adds / 1e6)} million multiply-adds`;
  return `at ${((100 * step.floor_ms) / step.ms).toFixed(0)}% of peak`;
}

function drawSlowest() {
  for (const step of slowestFirst(steps).slice(0, 6)) {
    byId("slowest").append(make("tr", "", ...[
      [stepLink(step)], [make("b", "", time(step.ms))], [shareText([step])], [step.precision],
      [`${shape(step.output_shape)}, ${causeOf(step)}`,
        make("div", "line faint", make("bdi", "name", step.nodes[0] ?? step.kernel))],
    ].map((cell) => make("td", "", ...cell))));
  }
}

// Each kind of step that the user can act on, and how. Those that take most time come first.
const remedies = [
  [(step) => isPlain(step) && plan.device !== "reference", "run in plain loops",
    "No tuned kernel takes them, and their notes say why. Export them in another form."],
  [isOnHost, "run on the CPU, between copies",
    "Cut the model ahead of them with outputs=, or run it on the CPU."],
  [(step) => isQuantized && isFloat(step) && !isPlain(step) && !isCopy(step), "stay in float",
    "The file leaves them so, as their notes say. Quantize them too only if the accuracy " +
    "allows: a detector's decoding and a softmax seldom do."],
  [(step) => !isQuantized && !isOnGpu && isFloat(step) && step.multiply_adds > 0,
    "multiply in float", "In 8 bits they are usually much faster: quantize the model."],
  [(step) => isOnGpu && step.precision === "f32" && step.multiply_adds > 0,
    "multiply in float32", "Try --precision f16, and check it with dwell compare."],
  [isNearFloor, "run at over half the processor's peak",
    "Only less arithmetic helps those: a smaller input or network, or more threads."],
];

function drawAdvice() {
  const found = remedies.map(([test, what, remedy]) => ({ some: steps.filter(test), what, remedy }))
    .filter(({ some }) => shareOf(some) >= 0.02)
    .sort((a, b) => msOf(b.some) - msOf(a.some));
  for (const { some, what, remedy } of found) {
    byId("advice").append(make("li", "",
      make("b", "", `${shareText(some)} of the time is in steps that ${what}`), ", such as ",
      stepLink(slowestFirst(some)[0]), `. ${remedy}`));
  }
  if (found.length === 0) {
    byId("advice").append(make("li", "", "Nothing stands out. A smaller input or network is faster."));
  }
}

// Both charts give each step a column of the same width, and link to its row.
function drawChart(id, top, label, blocks) {
  const chart = byId(id);
  for (const block of blocks) {
    const link = styled(make("a", "", block.inside ?? ""), {
      left: percent(block.first, steps.length),
      width: percent(block.last + 0.9 - block.first, steps.length),
      bottom: percent(block.bottom, top),
      height: percent(block.height, top),
    });
    chart.append(Object.assign(link, { href: `#step-${block.first}`, title: block.title }));
  }
  chart.append(make("small", "top", label));
  const stride = [1, 2, 5, 10, 20, 50, 100].find((each) => steps.length <= 20 * each) ?? 500;
  for (let step = 0; step < steps.length; step += stride) {
    chart.append(styled(make("small", "tick", step), { left: percent(step + 0.45, steps.length) }));
  }
}

function drawCharts() {
  drawChart("times", longestMs, time(longestMs), steps.map((step, index) => ({
    first: index,
    last: index,
    bottom: 0,
    height: step.ms,
    inside: styled(make("i", ""), { height: percent(step.floor_ms, step.ms) }),
    title: `Step ${index}: ${time(step.ms)}\n${step.kernel}`,
  })));
  byId("memory").hidden = plan.arena.length === 0;
  drawChart("arena", plan.arena_bytes, size(plan.arena_bytes), plan.arena.map((block) => ({
    first: block.first_step,
    last: block.last_step,
    bottom: block.offset,
    height: block.bytes,
    title: `${size(block.bytes)}, steps ${block.first_step} to ${block.last_step}`,
  })));
}

// A quantized file spells an 8-bit layer as float operators between conversions. Beside such a
// step, their type would mislead.
function nodeLine(node, step) {
  const result = step?.precision === "int8" ? node.result.replace(/^float\d+ ?/, "") : node.result;
  const line = make("div", step ? "node line" : "node line free", make("b", "", node.operation),
    make("bdi", "name", node.name), make("span", "faint", result));
  line.title = `${node.name}\n${node.operation} ${node.attributes}\n${node.result} in the file`;
  return line;
}

function callDetails(call) {
  const result = shape(call.output_shape) + (call.is_hidden ? ", never stored" : "");
  const reasons = call.rejections.map(({ reason, kernels }) =>
    make("li", "", make("code", "", kernels.join(", ")), `: ${reason}`));
  return make("details", "",
    make("summary", "line", make("code", "name", call.kernel), make("span", "faint", result)),
    make("div", "", make("div", "faint", `${call.operation}; ${call.layout}`),
      reasons.length > 0 ? "Turned down:" : "No other kernel serves this operator.",
      make("ul", "", ...reasons)));
}

function stepCard(step, index) {
  const calls = step.calls ?? [];
  const pace = step.floor_ms > 0
    ? `${(step.ms / step.floor_ms).toFixed(1)}\u00d7 its floor`
    : `${digits(step.ms > 0 ? step.bytes / step.ms / 1e6 : 0)} GB/s`;
  const kind = [step.precision, step.layout, ...(calls.length > 1 ? [`${calls.length} fused`] : [])];
  const floor = styled(make("i", ""), { width: percent(step.floor_ms, step.ms) });
  const card = make("div", calls.length > 1 ? "step fused" : "step",
    make("div", "line", make("b", "", `Step ${index}`), make("span", "name faint", kind.join(", ")),
      make("b", "", time(step.ms)),
      make("span", "", `${((100 * step.ms) / (totalMs || 1)).toFixed(1)}%, ${pace}`)),
    styled(make("div", "bar", floor), { width: percent(step.ms, longestMs) }),
    ...(calls.length > 0 ? calls.map(callDetails) : [make("code", "", step.kernel)]));
  if (step.note) card.append(make("div", "note", step.note));
  if (step.why_apart) card.append(make("div", "faint", `Not fused further: ${step.why_apart}.`));
  return card;
}

// A node stands beside the first step that covers it. One that costs nothing follows its inputs.
function drawRows() {
  const stepOf = new Map();
  steps.forEach((step, index) => {
    for (const name of step.nodes) if (!stepOf.has(name)) stepOf.set(name, index);
  });
  const lists = [null, ...steps].map((step, row) => {
    const list = make("div", "nodes");
    const element = make("div", "row", list, step ? stepCard(step, row - 1) : "");
    if (step) element.id = `step-${row - 1}`;
    byId("rows").append(element);
    return list;
  });
  for (const node of nodes) {
    const step = node.inputs.length > 0 ? stepOf.get(node.name) : undefined;
    node.row = step === undefined ? Math.max(0, ...node.inputs.map((i) => nodes[i].row)) : step + 1;
    node.line = lists[node.row].appendChild(nodeLine(node, steps[step]));
  }
}

// Edges between neighbours run straight down. The others take the nearest free lane, and those
// from one node share it.
function drawEdges() {
  const svg = byId("edges");
  const { top, width } = svg.getBoundingClientRect();
  const x = width - 10;
  const heights = nodes.map((node) => node.line.getBoundingClientRect().top + 10 - top);
  const next = new Map([...heights].sort((a, b) => a - b).map((y, i, all) => [y, all[i + 1]]));
  const readers = nodes.map(() => []);
  nodes.forEach((node, i) => node.inputs.forEach((input) => readers[input].push(heights[i])));

  let path = "";
  const detours = [];
  heights.forEach((y, index) => {
    if (readers[index].includes(next.get(y))) path += `M${x} ${y}V${next.get(y)}`;
    const far = readers[index].filter((end) => end !== next.get(y));
    if (far.length > 0) detours.push({ y, far, from: Math.min(y, ...far), to: Math.max(y, ...far) });
  });
  const lanes = [];
  for (const detour of detours.sort((a, b) => a.to - a.from - (b.to - b.from))) {
    const isFree = (lane) => lane.every(({ from, to }) => to <= detour.from || from >= detour.to);
    detour.lane = lanes.some(isFree) ? lanes.findIndex(isFree) : lanes.push([]) - 1;
    lanes[detour.lane].push(detour);
  }
  for (const { y, far, lane } of detours) {
    const out = x - 10 - lane * Math.min(8, (x - 12) / lanes.length);
    for (const end of far) {
      const bend = 9 * Math.sign(end - y);
      path += `M${x} ${y}Q${out} ${y} ${out} ${y + bend}V${end - bend}Q${out} ${end} ${x} ${end}`;
    }
  }

  const mark = (tag, attributes) => {
    const element = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  svg.replaceChildren(mark("path", { d: path }),
    ...heights.map((cy) => mark("circle", { cx: x, cy, r: 3 })));
}

drawTotals();
drawPrecisions();
drawAdvice();
drawSlowest();
drawCharts();
drawRows();
drawEdges();
new ResizeObserver(drawEdges).observe(byId("rows"));
