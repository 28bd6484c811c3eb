// The sidebar, and going from place to place.

const MOST_RESULTS = 100;
let visit = 0;

function listEntry(node, hint) {
  const tone = healthOf(node);
  return nodeLink(node, hint && muted(hint), tone && el("i", { className: tone }, MARKS[tone]));
}

function tree(held, depth) {
  const groups = Map.groupBy(held, (node) => folderAt(node, depth));
  return [...groups.keys()].sort().map((folder) => {
    const members = groups.get(folder);
    return el("details", { open: nodes.size <= MOST_NODES || members.length > nodes.size * 0.8 },
      el("summary", {}, muted(members.length), folder.split("/").at(-1)),
      tree(members.filter((node) => depthOf(node) > depth), depth + 1),
      members.filter((node) => depthOf(node) === depth).map((node) => listEntry(node)));
  });
}

function showList() {
  const query = byId("search").value.trim();
  if (query) {
    const found = search(query);
    byId("list").replaceChildren(el("p", { className: "muted" }, counted(found.length, "result")),
      ...found.slice(0, MOST_RESULTS).map(({ node, hint }) => listEntry(node, hint)));
  } else {
    byId("list").replaceChildren(...tree([...nodes.values()], 1));
  }
}

function markCurrent(node) {
  for (const link of byId("list").querySelectorAll("a")) {
    link.ariaCurrent = node && link.hash === address({ node: node.id }) ? "page" : null;
    if (link.ariaCurrent) {
      for (const folder of byId("list").querySelectorAll("details")) folder.open ||= folder.contains(link);
      link.scrollIntoView({ block: "nearest" });
    }
  }
}

function showPage(subject, ...content) {
  const page = byId("page");
  page.replaceChildren(...el("div", {}, content).childNodes);
  if (page.dataset.subject !== subject) page.scrollTop = 0;
  page.dataset.subject = subject;
}

const showProblem = (error) => showPage("", el("p", { className: "alert" }, error.message));

async function go() {
  const { node: id, column, folder = "" } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const [node, thisVisit] = [nodes.get(id), ++visit];
  document.body.classList.toggle("has-depth", Boolean(node && !column));
  document.title = node ? `${node.name} · ${site.title}` : site.title;
  markCurrent(node);
  if (node) {
    // The answers to an earlier click may come after those to a later one.
    const ifCurrent = (show) => (answer) => thisVisit === visit && show(answer);
    await Promise.all([
      Promise.resolve(column ? columnView(node, column) : neighboursView(node)).then(ifCurrent(draw)),
      nodePage(node).then(ifCurrent((content) => showPage(id, content))),
    ]);
  } else {
    const held = nodesUnder(folder);
    if (id || !held.length) throw new Error(`The project has no ${id ?? folder}. Search for it by name.`);
    draw(folderView(folder, held));
    showPage(folder, listPage(folder, held));
  }
}

function followAirflowTheme() {
  const theirs = parent.document.documentElement;
  const follow = () => {
    document.documentElement.style.colorScheme = theirs.classList.contains("dark") ? "dark" : "light";
  };
  new MutationObserver(follow).observe(theirs, { attributeFilter: ["class"] });
  follow();
}

async function start() {
  if (inAirflow && parent !== window) followAirflowTheme();
  byId("home").textContent = site.title;
  await loadProject();
  if (!nodes.size) {
    document.body.classList.add("empty");
    const advice = inAirflow ? "It appears once a run of this DAG has started to build it." : "";
    return showPage("", el("p", { className: "muted" }, `There is no dbt project to show. ${advice}`));
  }
  const navigate = () => go().catch(showProblem);
  setUpGraph(navigate);
  showList();
  byId("search").oninput = showList;
  byId("search").onkeydown = ({ key }) => {
    if (key === "Enter") byId("list").querySelector("a")?.click();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").select();
  });
  addEventListener("hashchange", navigate);
  return navigate();
}

start().catch(showProblem);
