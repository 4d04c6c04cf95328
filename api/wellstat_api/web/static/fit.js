// From a file, or the sample, to its report.

import { call, element, showingProblems } from "./service.js";

const form = element("fit");
const report = element("report");
const SAMPLE = { lattice: "hex-even-rows", rows: 120, columns: 120, rate: 0.02 };
let jobPath;

// A typed number as the service takes it. 0,755 has a decimal comma, but 1,000 may be a thousand.
function number(input) {
  const [, digits, percent] = input.value.trim().match(/^(.*?)\s*(%?)$/);
  const isUnclear = (input.name === "dilution" ? /^[1-9]\d{0,2}[.,]\d{3}$/ : /^[1-9]\d{0,2},\d{3}$/)
    .test(digits);
  const value = Number(digits.replace(",", ".")) / (percent ? 100 : 1);
  const isRate = input.name === "max_rate";
  const isInRange = value > 0 && (isRate ? value < 1 : !percent);
  if (input.value.trim() && (isUnclear || !isInRange)) throw new Error(input.dataset.mend);
  return value || "";
}

async function upload() {
  const body = new FormData(form);
  for (const input of form.querySelectorAll("[inputmode=decimal]")) {
    body.set(input.name, number(input));
  }
  const send = (path) => call(path, { method: "POST", body });
  return send("v1/fits/upload").catch((error) => {
    if (error.message.includes("Set `lattice`")) {
      throw new Error("The file does not say how its wells lie. Pick the picture of their lattice.");
    }
    if (error.code !== "several_panels") throw error;
    return send("v1/plates/upload");
  });
}

async function submitSample() {
  const { chip } = await (await call("v1/chips/simulate", { json: SAMPLE })).json();
  const metadata = { sample: `Synthetic, with a true rate of ${100 * SAMPLE.rate}%` };
  return call("v1/fits", { json: { chip, well_volume_nl: 0.755, metadata } });
}

function show(stage, share) {
  element("stage").textContent = stage;
  if (share) element("progress").value = share;
  else element("progress").removeAttribute("value");
}

// An accepted job outlives a restart of the service, so an outage is waited out.
async function poll() {
  for (;;) {
    try {
      return await (await call(jobPath, { headers: { Prefer: "wait=1" } })).json();
    } catch (error) {
      if (error.status < 500) throw error;
      show("Waiting for the service");
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  }
}

async function follow(submit) {
  show("Sending");
  let job = await (await submit()).json();
  jobPath = `v1/jobs/${job.id}`;
  history.replaceState(null, "", `?job=${job.id}`); // a reload comes back to this job
  element("cancel").disabled = false;
  while (job.status === "queued" || job.status === "running") {
    show(job.status === "queued" ? "In the queue" : "Fitting", job.progress);
    job = await poll();
  }
  element("cancel").disabled = true;
  if (job.status !== "succeeded") throw new Error(job.error?.message ?? "The fit was canceled.");
  show("Drawing the report");
  report.srcdoc = await (await call(`${jobPath}/report.html`)).text();
  element("fitted").hidden = false;
}

async function run(submit) {
  const setBusy = (busy) => {
    element("running").hidden = !busy;
    for (const button of form.querySelectorAll("button")) button.disabled = busy;
  };
  element("fitted").hidden = element("cancel").disabled = true;
  history.replaceState(null, "", location.pathname);
  setBusy(true);
  await showingProblems("fit-problem", () => follow(submit));
  setBusy(false);
}

// A plain link could not carry the API key.
async function save(view) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await call(`${jobPath}/${view}`)).blob());
  link.download = view;
  link.click();
  URL.revokeObjectURL(link.href);
}

const prompt = element("chosen").textContent;
form.file.onchange = () => (element("chosen").textContent = form.file.files[0]?.name ?? prompt);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  showingProblems("fit-problem", () => {
    if (files.length > 1) throw new Error("Drop one file at a time.");
    form.file.files = files;
    form.file.onchange();
  });
};

form.onsubmit = (event) => {
  event.preventDefault();
  run(upload);
};
element("sample").onclick = () => run(submitSample);
element("cancel").onclick = () =>
  showingProblems("fit-problem", () => call(`${jobPath}/cancel`, { method: "POST" }));
element("print").onclick = () => report.contentWindow.print();
for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => showingProblems("fit-problem", () => save(button.dataset.save));
}

report.onload = () => {
  if (!report.srcdoc) return;
  const page = report.contentDocument.documentElement;
  const fitFrame = () => (report.style.height = `${page.offsetHeight + 1}px`);
  new ResizeObserver(fitFrame).observe(page);
  fitFrame();
  element("fitted").scrollIntoView({ behavior: "smooth" });
};

const earlier = new URLSearchParams(location.search).get("job");
if (earlier) run(() => call(`v1/jobs/${encodeURIComponent(earlier)}`));
