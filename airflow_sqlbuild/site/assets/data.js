// Where the content comes from: the page itself in a static site, or else Airflow.

const site = JSON.parse(byId("data").textContent);
const inAirflow = "dag_id" in site;
const nodes = new Map();
const fetchedDetails = new Map();
// The last outcome of each node and test, in Airflow.
let latest = {};

async function ask(route, query = {}) {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`);
  if (!response.ok) {
    throw new Error(`Airflow answered ${response.status}. Load the page again, and log in if asked.`);
  }
  return response.json();
}

function detailsOf(id) {
  if (!inAirflow) return site.details[id];
  if (!fetchedDetails.has(id)) fetchedDetails.set(id, ask("details", { id }));
  return fetchedDetails.get(id);
}

async function loadProject() {
  let index = site.index;
  if (inAirflow) [index, latest] = await Promise.all([ask("index"), ask("latest")]);
  const hasPackages = new Set(index.map((node) => node.package)).size > 1;
  index.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  for (const node of index) {
    // One YAML file can declare these anywhere, so its folder says little about them.
    if (["source", "exposure"].includes(node.kind)) node.folder = `${node.kind}s`;
    if (hasPackages) node.folder = `${node.package}/${node.folder}`;
    nodes.set(node.id, Object.assign(node, { children: [] }));
  }
  for (const node of index) for (const id of node.parents) nodes.get(id).children.push(node.id);
}

// With "" for the whole project.
const nodesUnder = (folder) =>
  [...nodes.values()].filter((node) => !folder || `${node.folder}/`.startsWith(`${folder}/`));
const folderAt = (node, depth) => node.folder.split("/").slice(0, depth).join("/");
const depthOf = (node) => node.folder.split("/").length;

// Ids by distance from the start, which is left out.
function reachable(id, direction, depth = Infinity) {
  const distances = new Map([[id, 0]]);
  for (const [key, distance] of distances) {
    for (const next of distance < depth ? nodes.get(key)[direction] : []) {
      if (!distances.has(next)) distances.set(next, distance + 1);
    }
  }
  distances.delete(id);
  return distances;
}

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (text) => words.some((word) => text.toLowerCase().includes(word));
  const found = [];
  for (const node of nodes.values()) {
    const all = [node.name, ...node.columns, ...node.labels, node.description].join("\n").toLowerCase();
    if (!words.every((word) => all.includes(word))) continue;
    const isExact = node.name.toLowerCase() === words.join(" ");
    const hint = has(node.name) ? "" : [...node.columns, ...node.labels].find(has) ?? "description";
    found.push({ node, hint, rank: isExact ? 0 : !hint ? 1 : hint === "description" ? 3 : 2 });
  }
  return found.sort((a, b) => a.rank - b.rank);
}
