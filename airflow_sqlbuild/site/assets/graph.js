// What the graph shows. The library lays it out, draws it, pans and zooms.

// More boxes than this can't be read at once, so a view keeps the nearest.
const MOST_NODES = 80;
const MOST_COLUMNS = 40;
const MOST_FOLDERS = 25;
const MOST_LINKS = 40;
const graph = byId("graph");
let places = new Map();

const marked = (label, tone) => (tone ? `${MARKS[tone]}  ${label}` : label);

function nodeBox(node) {
  const tone = healthOf(node);
  const label = marked(node.name, tone);
  return { id: node.id, label, class: `${node.kind} ${tone ?? ""}`, place: { node: node.id } };
}

function nodesView(ids, caption) {
  const shown = new Set(ids.slice(0, MOST_NODES));
  const edges = [...shown].flatMap((target) => nodes.get(target).parents
    .filter((source) => shown.has(source)).map((source) => ({ source, target })));
  const cut = ids.length > shown.size ? ` · ${shown.size} of ${counted(ids.length, "node")}` : "";
  return { boxes: [...shown].map((id) => nodeBox(nodes.get(id))), edges, caption: caption + cut };
}

function neighboursView(node) {
  const near = [
    ...reachable(node.id, "parents", Number(byId("upstream").value)),
    ...reachable(node.id, "children", Number(byId("downstream").value)),
  ].sort((a, b) => a[1] - b[1]);
  return { ...nodesView([node.id, ...near.map(([id]) => id)], node.name), focus: node.id };
}

// Where there are too many nodes their folders stand for them, as deep as stays readable.
function folderView(folder, held) {
  const caption = folder || "Whole project";
  const at = (depth) => Map.groupBy(held, (node) => folderAt(node, depth));
  let depth = Math.max(...held.map(depthOf));
  while (at(depth).size > MOST_FOLDERS && at(depth - 1).size > 1) depth -= 1;
  const groups = at(depth);
  if (held.length <= MOST_NODES || groups.size === 1) {
    return nodesView(held.map((node) => node.id), caption);
  }
  const links = [];
  const boxes = [...groups].map(([target, members]) => {
    for (const id of members.flatMap((node) => node.parents)) {
      const source = folderAt(nodes.get(id), depth);
      if (source !== target && groups.has(source)) links.push({ source, target });
    }
    const tone = ["bad", "warn"].find((worst) => members.some((node) => healthOf(node) === worst));
    const label = marked(`${target} · ${members.length}`, tone);
    return { id: target, label, class: `${members[0].kind} ${tone ?? ""}`, place: { folder: target } };
  });
  // Nearly every folder may read every other, which would draw as a tangle.
  const bundles = [...Map.groupBy(links, (link) => `${link.source}\n${link.target}`).values()];
  const edges = bundles.sort((a, b) => b.length - a.length).slice(0, MOST_LINKS).map(([link]) => link);
  const cut = edges.length < bundles.length ? ` · the ${edges.length} strongest links` : "";
  return { boxes, edges, caption: `${caption}, by folder${cut}` };
}

const columnOf = (details, name) =>
  details.columns.find((column) => column.name.toLowerCase() === name);

// An ephemeral model is part of its children's SQL, so they read its parents' columns too.
async function readersOf(id) {
  const children = await Promise.all(nodes.get(id).children.map(detailsOf));
  const inlined = children.filter((child) => child.materialized === "ephemeral");
  return [...children, ...(await Promise.all(inlined.map((child) => readersOf(child.id)))).flat()];
}

async function columnView(node, start) {
  const boxes = new Map();
  const edges = new Map();
  const key = (id, name) => `${id}/${name}`;
  const link = (source, target) => edges.set(`${source}\n${target}`, { source, target });
  const add = (id, column) => {
    const { name, kind } = nodes.get(id);
    const box = { label: `${name}.${column}`, class: kind, place: { node: id, column } };
    boxes.set(key(id, column), { id: key(id, column), ...box });
  };
  // Both directions advance together, so that the limit keeps the nearest columns of each.
  const waiting = [[node.id, start, "up"], [node.id, start, "down"]];
  let isCut = false;
  const reach = (id, name, direction) => {
    if (boxes.has(key(id, name))) return true;
    if ((isCut = boxes.size >= MOST_COLUMNS)) return false;
    add(id, name);
    return waiting.push([id, name, direction]);
  };
  add(node.id, start);
  for (const [id, name, direction] of waiting) {
    const here = key(id, name);
    if (direction === "up") {
      const details = await detailsOf(id);
      const column = columnOf(details, name);
      for (const source of column?.sources ?? []) if (reach(...source, "up")) link(key(...source), here);
      if (column ? !column.is_complete : details.lineage_gap) {
        boxes.set(`?${here}`, { id: `?${here}`, label: "unknown", class: "unknown" });
        link(`?${here}`, here);
      }
    } else if (!isCut) {
      for (const reader of await readersOf(id)) {
        for (const column of reader.columns) {
          const made = [reader.id, column.name.toLowerCase()];
          const reads = column.sources.some((source) => key(...source) === here);
          if (reads && reach(...made, "down")) link(here, key(...made));
        }
      }
    }
  }
  const caption = `Column ${node.name}.${start}${isCut ? ` · the nearest ${MOST_COLUMNS}` : ""}`;
  return { boxes: [...boxes.values()], edges: [...edges.values()], caption, focus: key(node.id, start) };
}

function draw({ boxes, edges, caption, focus }) {
  places = new Map(boxes.map((box) => [box.id, box.place]));
  const touches = (edge) => (edge.source === focus || edge.target === focus ? "near" : "");
  graph.graph = {
    nodes: boxes.map((box) => ({ ...box, height: 30 })),
    edges: edges.map((edge) => ({ ...edge, class: touches(edge) })),
  };
  routeEdges(graph);
  graph.emphasis = focus;
  graph.fit();
  // Better part of the graph, around its subject, than all of it too small to read.
  if (focus && graph.view.k < 0.55) graph.focusNode(focus);
  byId("caption").textContent = caption;
  const kinds = new Set(boxes.map((box) => box.class.split(" ")[0]));
  byId("legend").replaceChildren(...[...kinds].sort().map((kind) =>
    el("span", { className: `node ${kind}` }, kind)));
}

function setUpGraph(redraw) {
  graph.layout = { rankdir: "LR", nodesep: 12, edgesep: 6, ranksep: 44, marginx: 16, marginy: 12 };
  graph.maxLabelWidth = 260;
  graph.transition = 0;
  graph.addEventListener("dagre-node-click", ({ detail }) => {
    if (places.get(detail.id)) location.hash = address(places.get(detail.id));
  });
  for (const choice of [byId("upstream"), byId("downstream")]) {
    choice.append(...[0, 1, 2, 3, 5].map((depth) => new Option(depth)), new Option("all", Infinity));
    choice.value = nodes.size > MOST_NODES ? 2 : Infinity;
    choice.onchange = redraw;
  }
  byId("fit").onclick = () => graph.fit();
  byId("expand").onclick = ({ target }) => {
    target.ariaPressed = document.body.classList.toggle("expanded");
    graph.fit();
  };
}
