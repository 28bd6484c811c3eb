// The library aims each edge at the centre of its box, so a steep one cuts behind the box's
// neighbours. These leave and enter at the sides, and bend only between columns of boxes.

const CLEARANCE = 4;

function columnsOf(boxes) {
  const groups = [...Map.groupBy(boxes, (box) => Math.round(box.x + box.width / 2))];
  return groups.sort(([a], [b]) => a - b).map(([centre, members]) => ({
    centre,
    members,
    left: Math.min(...members.map((box) => box.x)),
    right: Math.max(...members.map((box) => box.x + box.width)),
  }));
}

// The height at which an edge crosses a column: where the layout left room for it.
function laneThrough(column, points) {
  const next = points.findIndex(([x]) => x >= column.centre);
  const [[x0, y0], [x1, y1]] = points.slice(next - 1, next + 1);
  const y = y0 + ((y1 - y0) * (column.centre - x0)) / (x1 - x0);
  const hit = column.members.find((box) => y > box.y - CLEARANCE && y < box.y + box.height + CLEARANCE);
  if (!hit) return y;
  return y < hit.y + hit.height / 2 ? hit.y - CLEARANCE : hit.y + hit.height + CLEARANCE;
}

function routeEdges(graph) {
  const boxes = new Map([...graph.querySelectorAll("[data-node-id]")].map((node) => {
    const { x, y, width, height } = node.querySelector("rect");
    const [left, top, w, h] = [x, y, width, height].map((length) => length.baseVal.value);
    return [node.dataset.nodeId, { x: left, y: top, width: w, height: h }];
  }));
  const columns = columnsOf(boxes.values());
  for (const edge of graph.querySelectorAll("[data-edge-source]")) {
    const [from, to] = [edge.dataset.edgeSource, edge.dataset.edgeTarget].map((id) => boxes.get(id));
    const [first, last] = [from, to].map((box) => columns.findIndex((c) => c.members.includes(box)));
    if (last <= first) continue; // folders can read each other, and one such edge runs backwards
    const paths = edge.querySelectorAll("path");
    const pairs = [...paths[0].getAttribute("d").matchAll(/(-?[\d.]+) (-?[\d.]+)/g)];
    const points = pairs.map(([, x, y]) => [Number(x), Number(y)]);
    let y = from.y + from.height / 2;
    let route = `M ${from.x + from.width} ${y}`;
    for (let n = first + 1; n <= last; n += 1) {
      const lane = n === last ? to.y + to.height / 2 : laneThrough(columns[n], points);
      // The bend ends early, so that the arrowhead sits on a level stretch.
      const [start, end] = [columns[n - 1].right, columns[n].left - 8];
      const middle = (start + end) / 2;
      route += ` H ${start} C ${middle} ${y} ${middle} ${lane} ${end} ${lane}`;
      y = lane;
    }
    for (const path of paths) path.setAttribute("d", `${route} H ${to.x}`);
  }
}
