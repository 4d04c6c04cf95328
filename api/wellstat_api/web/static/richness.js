// From two numbers to the posterior of the pool's size.

import { call, element, showingProblems } from "./service.js";

const form = element("richness");
const [LEFT, RIGHT, TOP, BASE] = [30, 770, 22, 180];

const spelled = (size) => size.toLocaleString("en", size < 1e15 ? {} : { notation: "scientific" });

function sentence({ use, median, interval, level, mle }) {
  const sure = `${100 * level}% probability`;
  if (use === "lower_bound") return `The pool's kinds number at least ${spelled(interval.low)}.`;
  if (interval.low === interval.high) {
    return `With at least ${sure}, the pool's kinds number exactly ${spelled(median)}.`;
  }
  return (
    `The pool holds about ${spelled(median)} kinds, and with ${sure} between ` +
    `${spelled(interval.low)} and ${spelled(interval.high)}. The size that best explains the ` +
    `sample is ${spelled(mle)}. This takes the kinds to be equally common.`
  );
}

// Powers of ten over a wide range, and even round steps over a narrow one.
function ticks(low, high) {
  const series = (from, to, step) =>
    Array.from({ length: Math.floor(to / step) - Math.ceil(from / step) + 1 },
      (_, index) => (Math.ceil(from / step) + index) * step);
  const decades = Math.log10(high / low);
  if (decades > 1) {
    const powers = series(Math.log10(low) - 1, Math.log10(high), Math.ceil(decades / 6));
    const units = decades > 3 ? [1] : [1, 2, 5];
    const sizes = powers.flatMap((power) => units.map((unit) => unit * 10 ** power));
    return sizes.filter((size) => low <= size && size <= high);
  }
  const least = Math.max(1, (high - low) / 6);
  const steps = [1, 2, 5, 10].map((unit) => unit * 10 ** Math.floor(Math.log10(least)));
  return series(low, high, steps.find((step) => step >= least));
}

// On a logarithmic axis, area is probability when the height is probability × size.
function plot({ curve, median, interval, use }) {
  const [low, high] = [curve[0].size, curve.at(-1).size];
  const peak = Math.max(...curve.map((point) => point.probability * point.size));
  const x = (size) => LEFT + ((RIGHT - LEFT) * Math.log(size / low)) / Math.log(high / low);
  const y = (point) => BASE - ((BASE - TOP) * point.probability * point.size) / peak;
  const path = (points) => points.map((point) => `${x(point.size)},${y(point)}`).join(" ");
  const inside = curve.filter(({ size }) => interval.low <= size && size <= (interval.high ?? high));
  const floor = `${x(inside.at(-1).size)},${BASE} ${x(inside[0].size)},${BASE}`;
  const tick = (size) => `
    <path class="axis" d="M${x(size)},${BASE} v5"/>
    <text x="${x(size)}" y="${BASE + 20}">${spelled(size)}</text>`;
  const marker = `
    <path class="median" d="M${x(median)},${BASE} V${TOP - 4}"/>
    <text x="${x(median)}" y="${TOP - 10}">median</text>`;
  return `
    <polygon class="interval" points="${path(inside)} ${floor}"/>
    <polyline class="density" points="${path(curve)}"/>
    <path class="axis" d="M${LEFT},${BASE} H${RIGHT}"/>
    ${ticks(low, high).map(tick).join("")}
    ${use === "posterior" ? marker : ""}
    <text x="400" y="${BASE + 44}">kinds in the pool, on a logarithmic scale; the interval is shaded</text>`;
}

// These are whole numbers, so any mark before each three digits sets off thousands.
function typed(input) {
  const text = input.value.trim();
  if (/^[1-9]\d{0,2}([.,'’\s]\d{3})+$/.test(text)) return text.replace(/\D/g, "");
  if (/^\d*$/.test(text)) return text;
  throw new Error(`${input.labels[0].textContent.trim()}: type a whole number, such as 1000.`);
}

async function estimate() {
  element("posterior").hidden = true;
  const [draws, distinct, max] = [form.draws, form.distinct, form.max].map(typed);
  const json = { draws, distinct, prior: { max: max || null }, curve_points: 400 };
  const posterior = await (await call("v1/richness", { json })).json();
  const hasCurve = posterior.interval.low !== posterior.interval.high;
  element("answer").textContent = sentence(posterior);
  element("curve").toggleAttribute("hidden", !hasCurve);
  element("curve").innerHTML = hasCurve ? plot(posterior) : ""; // holds only numbers
  const paragraph = (flag) => Object.assign(document.createElement("p"), { textContent: flag.message });
  element("caveats").replaceChildren(...posterior.flags.map(paragraph));
  element("posterior").hidden = false;
}

form.onsubmit = (event) => {
  event.preventDefault();
  showingProblems("richness-problem", estimate);
};
