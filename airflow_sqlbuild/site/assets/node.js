// The text beneath the graph: for a node, a folder or the whole project.

const MOST_ROWS = 500;

function columnLink(id, name, text) {
  return el("a", { href: address({ node: id, column: name.toLowerCase() }) }, text);
}

function origin(column) {
  const links = column.sources.map(([id, name]) => columnLink(id, name, `${nodes.get(id).name}.${name}`));
  return el("div", { className: "stack" }, links, !column.is_complete && chip("unknown", "unknown"));
}

const testChip = (test) => chip(test.test || test.name, latest[test.id] ? toneOf(latest[test.id]) : "");

function columnsSection(details) {
  const rows = details.columns.map((column) => [
    el("b", {}, columnLink(details.id, column.name, column.name)),
    column.type && el("code", {}, column.type.toLowerCase()),
    markdown(column.description),
    details.tests.filter((test) => test.column.toLowerCase() === column.name.toLowerCase()).map(testChip),
    origin(column),
  ]);
  const gap = details.lineage_gap;
  return (rows.length > 0 || gap) && section("Columns",
    gap && el("p", { className: "muted" }, `Column lineage is partly or wholly unknown. ${gap}`),
    rows.length > 0 && table(["Column", "Type", "Description", "Tests", "Made from"], rows));
}

function testsSection(title, tests) {
  const rows = tests.map(({ id, name, column }) => {
    const outcome = latest[id];
    const result = outcome ? [[badge(outcome), outcome.message], taskLinks(outcome)] : ["", ""];
    return [el("span", { className: "long" }, name), column, ...(inAirflow ? result : [])];
  });
  const headings = ["Test", "Column", ...(inAirflow ? ["Last result", ""] : [])];
  return rows.length > 0 && section(title, table(headings, rows));
}

function factsList(node, details) {
  const exposures = [...reachable(node.id, "children").keys()]
    .map((id) => nodes.get(id)).filter((other) => other.kind === "exposure");
  const { url, ...more } = details.facts;
  const facts = Object.entries({
    relation: details.relation.join("."),
    file: details.file,
    owners: details.owners.join("; "),
    exposures: exposures.length > 0 && exposures.map((exposure) => nodeLink(exposure)),
    url: /^https?:\/\//i.test(url) ? el("a", { href: url }, url) : url,
    ...more,
  }).filter(([, value]) => value);
  return el("dl", {}, facts.map(([name, value]) =>
    el("div", {}, el("dt", {}, name.replaceAll("_", " ")), el("dd", {}, value))));
}

function codeSection(details) {
  const body = el("div", { id: "code" });
  const views = {
    Source: () => [highlighted(details.raw_code)],
    Compiled: () => [
      details.compiled_gap && el("p", { className: "muted" }, details.compiled_gap),
      details.compiled_code && highlighted(details.compiled_code),
    ],
  };
  const buttons = Object.entries(views).map(([name, view]) => el("button", {
    onclick: ({ target }) => {
      for (const button of buttons) button.ariaPressed = button === target;
      body.replaceChildren(...view().filter(Boolean));
    },
  }, name));
  buttons[0].click();
  return section("Code", el("div", { className: "links" }, buttons), body);
}

async function nodePage(node) {
  const [details, history] = await Promise.all([
    detailsOf(node.id), inAirflow ? ask("history", { id: node.id }) : [],
  ]);
  const failing = testsWith(node, "bad");
  const kinds = new Set([details.kind, details.materialized].filter(Boolean));
  return [
    el("header", {}, el("h1", {}, details.name),
      [...kinds].map((kind) => chip(kind, details.kind)), details.tags.map((tag) => chip(`#${tag}`))),
    markdown(details.description),
    runSummary(history),
    testsSection("Failing tests", details.tests.filter((test) => failing.includes(test.id))),
    factsList(node, details),
    columnsSection(details),
    testsSection("Tests", details.tests),
    details.raw_code && codeSection(details),
  ];
}

function nodesTable(title, listed) {
  const rows = listed.slice(0, MOST_ROWS).map((node) => {
    const [outcome, failing] = [latest[node.id], testsWith(node, "bad").length];
    const state = [outcome && badge(outcome), failing > 0 && chip(counted(failing, "failing test"), "bad")];
    return [nodeLink(node), ...(inAirflow ? [state] : []), node.description.split("\n")[0]];
  });
  return rows.length > 0 && section(title,
    table(["Name", ...(inAirflow ? ["Last run"] : []), "Description"], rows),
    listed.length > rows.length && muted(`These are the first ${MOST_ROWS}. Search for the rest.`));
}

function subfolders(folder, listed) {
  const depth = folder ? folder.split("/").length + 1 : 1;
  const names = new Set(listed.map((node) => folderAt(node, depth)));
  names.delete(folder);
  return el("p", {}, [...names].sort().map((name) =>
    el("a", { href: address({ folder: name }) }, chip(`${name.split("/").at(-1)}/`, "model"))));
}

function listPage(folder, listed) {
  const tests = new Set(listed.flatMap((node) => node.tests));
  const kinds = [...Map.groupBy(listed, (node) => node.kind), ["test", [...tests]]];
  return [
    el("header", {}, el("h1", {}, folder || site.title)),
    el("div", { className: "tiles" },
      kinds.map(([kind, held]) => tile(kind === "analysis" ? "analyses" : `${kind}s`, el("b", {}, held.length.toLocaleString())))),
    subfolders(folder, listed),
    nodesTable("Needs attention", listed.filter((node) => healthOf(node) === "bad")),
    nodesTable("Nodes", listed),
  ];
}
