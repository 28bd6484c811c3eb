// Building elements. Strings always become text, never markup.

const byId = (id) => document.getElementById(id);

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// The one exception: site/content.py made this HTML from Markdown, escaping any that it held.
const markdown = (html) => html && el("div", { className: "markdown", innerHTML: html });

const address = (place) => `#${new URLSearchParams(place)}`;
const muted = (text) => el("span", { className: "muted" }, text);
const chip = (text, className = "") => el("span", { className: `chip ${className}` }, text);
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
const section = (title, ...body) => el("section", {}, el("h2", {}, title), body);

const nodeLink = (node, ...more) =>
  el("a", { href: address({ node: node.id }), className: `node ${node.kind}`, title: node.name },
    el("span", {}, node.name), more);

function table(headings, rows) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  return el("table", {}, el("thead", {}, row("th", headings)),
    el("tbody", {}, rows.map((cells) => row("td", cells))));
}

const tile = (label, ...value) =>
  el("div", { className: "tile" }, muted(label), el("div", {}, value));

const KEYWORDS = `select from where join left right inner outer full cross on using group order by
  having limit with as and or not in is null case when then else end union all distinct over
  partition between like exists cast filter qualify`.split(/\s+/);
const TOKENS = new RegExp([
  String.raw`(?<comment>--.*|/\*[^]*?\*/|\{#[^]*?#\})`,
  String.raw`(?<jinja>\{\{[^]*?\}\}|\{%[^]*?%\})`,
  String.raw`(?<string>'[^']*')`,
  String.raw`(?<keyword>\b(?:${KEYWORDS.join("|")})\b)`,
  String.raw`"[^"]*"|\w+|\s+|[^]`,
].join("|"), "gi");

function highlighted(code) {
  const block = el("pre");
  for (const { 0: text, groups } of code.matchAll(TOKENS)) {
    const className = Object.keys(groups).find((name) => groups[name]);
    block.append(className ? el("span", { className }, text) : text);
  }
  return block;
}
