// How nodes ran in Airflow.

const TONES = {
  good: ["success", "pass", "reused"],
  bad: ["error", "fail", "failed", "runtime error", "partial success"],
  warn: ["warn", "up_for_retry"],
  busy: ["running", "queued", "scheduled", "up_for_reschedule"],
};
const MARKS = { good: "✓", bad: "✕", warn: "!", busy: "…", idle: "–" };

const toneOf = (outcome) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(outcome.status)) ?? "idle";
const badge = (outcome) => chip(outcome.status.replaceAll("_", " "), toneOf(outcome));
const testsWith = (node, tone) => node.tests.filter((id) => latest[id] && toneOf(latest[id]) === tone);
const moment = (outcome) => outcome.started && new Date(outcome.started)
  .toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const spelt = {
  seconds: (value) => (value < 100 ? `${value.toFixed(2)} s` : `${(value / 60).toFixed(1)} min`),
  rows: (value) => value.toLocaleString(),
};

// A node is no healthier than its tests.
function healthOf(node) {
  const own = latest[node.id] && toneOf(latest[node.id]);
  return ["bad", "warn"].find((tone) => own === tone || testsWith(node, tone).length) ?? own;
}

function taskLink(outcome, tab, properties, ...content) {
  const [dag, run, task] = [site.dag_id, outcome.run_id, outcome.task_id].map(encodeURIComponent);
  const href = new URL(`../../dags/${dag}/runs/${run}/tasks/${task}${tab}`, location).href;
  return el("a", { href, onclick: openInAirflow, ...properties }, content);
}

// A tab's frame may not load another page over Airflow's, so it asks Airflow's router instead.
function openInAirflow(event) {
  if (parent === window || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  parent.history.pushState(null, "", event.currentTarget.href);
  parent.dispatchEvent(new PopStateEvent("popstate"));
}

const taskLinks = (outcome) => el("span", { className: "links" },
  taskLink(outcome, "", {}, "Log"),
  taskLink(outcome, "/details", { title: "The task's page, where you can clear it to retry" }, "Task"));

function trend(label, history, field) {
  const peak = Math.max(...history.map((outcome) => outcome[field] ?? 0)) || 1;
  const spell = (outcome) => (outcome[field] == null ? "–" : spelt[field](outcome[field]));
  const bars = history.map((outcome) => {
    const title = [moment(outcome), outcome.status, spell(outcome)].filter(Boolean).join(" · ");
    const bar = taskLink(outcome, "", { title, className: toneOf(outcome) });
    bar.style.height = `${Math.max(12, (100 * (outcome[field] ?? 0)) / peak)}%`;
    return bar;
  });
  return tile(label, el("b", {}, spell(history.at(-1))), el("span", { className: "trend" }, bars));
}

function runSummary(history) {
  const last = history.at(-1);
  return last && [
    el("div", { className: "tiles", id: "runs" },
      tile(`Last run ${moment(last) ?? ""}`, badge(last), taskLinks(last)),
      trend("Duration", history, "seconds"),
      trend("Rows affected", history, "rows")),
    toneOf(last) === "bad" && last.message && el("pre", { className: "alert" }, last.message),
  ];
}
